// Runs a stock kernel on a part of its tensors, writing straight into the whole output.
#pragma once

#include <atomic>

#include "kernels/tensor.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

// A tensor on memory that it does not own. No kernel will reuse it for an output or, unless it is
// `updated`, write it as a variable.
tf::Tensor Borrow(tf::DataType type, const Tensor& view, bool updated = false);

// A stock kernel's call on a part. The hook hands it that kernel's allocations, from whichever
// thread. It is held to the real limit, however low the threshold is.
class Piece {
 public:
  Piece(tf::OpKernelContext::Params* params, const std::vector<tf::Tensor>& targets);
  ~Piece();

  static bool AnyIsRunning() { return any_is_running_.load(std::memory_order_relaxed); }
  // Null unless `context` is a piece's.
  static Piece* Of(const tf::OpKernelContext* context);

  tf::OpKernelContext& context() { return context_; }
  absl::Status AllocateOutput(int index, const tf::TensorShape& shape, tf::Tensor** out,
                              tf::AllocatorAttributes attributes);
  absl::Status AdmitTemporary(tf::DataType type, const tf::TensorShape& shape) const;

 private:
  static inline std::atomic<bool> any_is_running_{false};
  tf::OpKernelContext context_;
  const std::vector<tf::Tensor>& targets_;
};

// Runs `kernel` on `inputs`, on the stream of `whole`, and waits for it if it is asynchronous. Each
// output is in the memory of its target, if there is one and the kernel lets it be.
absl::StatusOr<std::vector<tf::Tensor>> RunPiece(tf::Device* device, tf::OpKernelContext* whole,
                                                 tf::OpKernel* kernel,
                                                 const std::vector<tf::TensorValue>& inputs,
                                                 std::vector<tf::Tensor> targets);

}  // namespace tf_int64
