// The way of one op into a compiled function.
#pragma once

#include "absl/functional/function_ref.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

// The context's tensors have shapes, and in place of values the expressions that give them. `stock`
// runs TensorFlow's lowering.
void LowerOp(tf::Device* device, tf::OpKernelContext* context, absl::FunctionRef<void()> stock);

}  // namespace tf_int64
