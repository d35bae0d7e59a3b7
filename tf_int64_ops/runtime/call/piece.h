// Runs a stock kernel on a part of its tensors, writing straight into the whole output.
#pragma once

#include "kernels/tensor.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

// A tensor on memory that it does not own. No kernel will reuse it for an output or, unless it is
// `updated`, write it as a variable.
tf::Tensor Borrow(tf::DataType type, const Tensor& view, bool updated = false);

// Runs `kernel` on `inputs`, on the stream of `whole`, and waits for it if it is asynchronous. Each
// output is in the memory of its target, if there is one and the kernel lets it be.
absl::StatusOr<std::vector<tf::Tensor>> RunPiece(tf::Device* device, tf::OpKernelContext* whole,
                                                 tf::OpKernel* kernel,
                                                 const std::vector<tf::TensorValue>& inputs,
                                                 std::vector<tf::Tensor> targets);

}  // namespace tf_int64
