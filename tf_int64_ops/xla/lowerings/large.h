// Our own lowerings, of the large calls that TensorFlow's get wrong.
#pragma once

#include "release/xla.h"

namespace tf_int64 {

// `x` is the first input's shape, and is no scalar's. False, with nothing done, for a call that
// stock gets right. An invalid one is likewise left for stock to report.
using Lowering = bool (*)(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);

bool LowerMean(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);
bool LowerTopK(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);
bool LowerFourier(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);
bool LowerSoftmax(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);
bool LowerLogSoftmax(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);
bool LowerCrossEntropy(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);
bool LowerSparseCrossEntropy(tensorflow::XlaOpKernelContext& call, const xla::Shape& x);

}  // namespace tf_int64
