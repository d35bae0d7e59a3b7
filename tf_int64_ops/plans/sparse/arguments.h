// The inputs and outputs of the ops on sparse tensors.
#pragma once

#include "plans/core/call_sizes.h"

namespace tf_int64::plans {

// A ragged tensor has its row ids in the place of the indices, and its rows in that of the shape.
namespace sparse_op {
enum Input { kIndices, kValues, kDenseShape };
enum Output { kOutputIndices, kOutputValues };
}  // namespace sparse_op

namespace sparse_slice {
enum Input { kIndices, kValues, kShape, kStart, kSize };
enum Output { kOutputIndices, kOutputValues, kOutputShape };
}  // namespace sparse_slice

inline bool FitsInt64(const Shape& dense) {
  int64_t size = 1;
  return std::none_of(dense.begin(), dense.end(),
                      [&](int64_t side) { return __builtin_mul_overflow(size, side, &size); });
}

// SparseConcat takes all of its tensors' indices, then their values, and then their shapes.
inline int ConcatTensorCount(const CallSizes& call) { return call.input_count() / 3; }
inline int FirstConcatShape(const CallSizes& call) { return 2 * ConcatTensorCount(call); }

// Sizes that overflow stay at the largest.
inline Shape SumOfShapes(const CallSizes& call) {
  const int first = FirstConcatShape(call);
  Shape sum(call.size(first));
  for (int i = first; i < call.input_count(); ++i) {
    for (size_t axis = 0; axis < sum.size(); ++axis) {
      if (__builtin_add_overflow(sum[axis], call.integer(i, axis), &sum[axis])) {
        sum[axis] = INT64_MAX;
      }
    }
  }
  return sum;
}

}  // namespace tf_int64::plans
