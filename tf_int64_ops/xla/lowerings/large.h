// Our own lowerings, of the large calls that TensorFlow's get wrong.
#pragma once

#include "xla/lowerings/stock.h"

namespace tf_int64 {

// `x` is the shape of the op's data, and is no scalar's. False, with nothing done, for a call that
// stock gets right. An invalid one is likewise left for stock to report. It may throw Failure.
using Lowering = bool (*)(Translation& call, const xla::Shape& x);

inline xla::XlaOp Sum(xla::XlaOp x, xla::PrimitiveType type, absl::Span<const int64_t> axes) {
  return xla::Reduce(x, xla::Zero(x.builder(), type),
                     xla::CreateScalarAddComputation(type, x.builder()), axes);
}

inline bool HasSideAbove(const xla::Shape& x, int64_t limit) {
  return absl::c_any_of(x.dimensions(), [&](int64_t side) { return side > Lowered(limit); });
}

// In computed_index.cc.
bool LowerComputedIndex(Translation& call, const xla::Shape& x);

// In fourier.cc.
bool LowerFourier(Translation& call, const xla::Shape& x);

// In long_axes.cc.
bool LowerMean(Translation& call, const xla::Shape& x);
bool LowerSplit(Translation& call, const xla::Shape& x);
bool LowerUnevenSplit(Translation& call, const xla::Shape& x);
bool LowerBand(Translation& call, const xla::Shape& x);
bool LowerToBool(Translation& call, const xla::Shape& x);
bool LowerPartition(Translation& call, const xla::Shape& x);

// In softmax.cc.
bool LowerSoftmax(Translation& call, const xla::Shape& x);
bool LowerLogSoftmax(Translation& call, const xla::Shape& x);
bool LowerCrossEntropy(Translation& call, const xla::Shape& x);
bool LowerSparseCrossEntropy(Translation& call, const xla::Shape& x);

// In widened.cc.
bool LowerRoll(Translation& call, const xla::Shape& x);
bool LowerSlice(Translation& call, const xla::Shape& x);
bool LowerSegmentSum(Translation& call, const xla::Shape& x);
bool LowerBincount(Translation& call, const xla::Shape& x);

}  // namespace tf_int64
