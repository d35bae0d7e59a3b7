// Runs a stock kernel on a part of its tensors, writing straight into the whole output.
#pragma once

#include "kernels/tensor.h"
#include "runtime/hook.h"

namespace tf_int64 {

// A tensor on memory that it does not own. No kernel will reuse it for an output.
tf::Tensor Borrow(tf::DataType type, const Tensor& view);

// Runs the kernel of `whole` on `inputs`, and returns its one output. That is in `target`'s memory
// if the kernel lets it be. `target` may be empty.
absl::StatusOr<tf::Tensor> RunPiece(tf::Device* device, tf::OpKernelContext* whole,
                                    std::vector<tf::Tensor>& inputs, const tf::Tensor& target);

}  // namespace tf_int64
