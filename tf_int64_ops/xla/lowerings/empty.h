// Calls with an empty tensor, whose translation for XLA crashes, fails or has the wrong shape.
//
// XLA compiles every branch and loop body, also one that an empty tensor keeps from running. So a
// call that the CPU rejects is let through where all it does is give nothing or ignore an index.
#pragma once

#include "absl/functional/function_ref.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_int64 {

bool MayMeetEmptyTensor(tensorflow::OpKernelContext* context);

// Its status replaces the context's.
absl::Status TranslateEmpty(tensorflow::OpKernelContext* context, absl::FunctionRef<void()> stock);

}  // namespace tf_int64
