// What the plans of the segment reductions share.
#pragma once

#include "plans/core/call.h"

namespace tf_int64::plans {

// Only the unsorted ops have the number of segments.
namespace segment {
enum Input { kData, kSegmentIds, kNumSegments };
}

// Only the ops named WithNumSegments have that number.
namespace sparse_segment {
enum Input { kData, kIndices, kSegmentIds, kNumSegments };
}

// Only the second version has the second output.
namespace sparse_segment_grad {
enum Input { kGrad, kIndices, kSegmentIds, kOutputRows };
enum Output { kOutput, kUniqueIndices };
}  // namespace sparse_segment_grad

// What a segment's total is divided by.
enum class Divisor { kNone, kLength, kRootOfLength };

inline Tensor AsMatrix(const Tensor& tensor, int leading = 1) {
  if (tensor.rank() < leading) throw InvalidArgument("the data has too few axes");
  return tensor.View(0, {Product(tensor.shape, 0, leading), Product(tensor.shape, leading)});
}

inline Tensor AllocateRows(Call& call, int64_t rows) {
  Shape shape = call.input(0).shape;
  shape.at(0) = rows;
  call.SetOutputShape(0, shape);
  return AsMatrix(call.AllocateOutput());
}

// The kernels take the number of segments, which is the last input, in the type of the ids.
inline bool HasTooManySegments(const CallSizes& call) {
  return call.integer(call.input_count() - 1, 0) > kStockLimit;
}

// Whether the stock kernel can't take even one column with this many rows. It rounds a segment's
// length up to a power of two.
inline bool IsLongColumn(const Call& call, int64_t rows) {
  return rows > std::min(call.limit(), kHalfLimit);
}

}  // namespace tf_int64::plans
