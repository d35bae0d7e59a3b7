#include "runtime/call/piece.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "plans/core/call.h"
#include "runtime/call/device_with_allocator.h"
#include "runtime/dispatch/guard.h"
#include "tensorflow/core/framework/allocation_description.pb.h"

namespace tf_int64 {
namespace {

class BorrowedBuffer : public tf::TensorBuffer {
 public:
  BorrowedBuffer(const Tensor& view, bool updated)
      : TensorBuffer(view.data), bytes_(view.bytes()), updated_(updated) {}
  size_t size() const override { return bytes_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tf::AllocationDescription*) const override {}
  // A kernel writes only to a buffer that says so.
  bool OwnsMemory() const override { return updated_; }

 private:
  const size_t bytes_;
  const bool updated_;
};

class PreallocatingAllocator;

// The running piece's part of the whole output, until its kernel has taken it.
thread_local const tf::Tensor* preallocated_output;
// The allocator through which the kernel took it.
thread_local PreallocatingAllocator* taken_through;

// The MLIR-generated kernels take their output from the device's allocator, not from the context.
// This one hands them the preallocated output, and ignores it when they free that.
class PreallocatingAllocator : public tf::Allocator {
 public:
  // A buffer keeps a pointer to its allocator, so each of these lives for ever, as `real` does.
  static PreallocatingAllocator* For(tf::Allocator* real) {
    static auto* mutex = new std::mutex;
    static auto* all = new std::map<tf::Allocator*, PreallocatingAllocator>;
    std::lock_guard lock(*mutex);
    return &all->try_emplace(real, real).first->second;
  }

  explicit PreallocatingAllocator(tf::Allocator* real) : real_(real) {}
  std::string Name() override { return real_->Name(); }
  tf::AllocatorMemoryType GetMemoryType() const override { return real_->GetMemoryType(); }
  std::optional<tf::AllocatorStats> GetStats() override { return real_->GetStats(); }

  void* AllocateRaw(size_t alignment, size_t bytes) override {
    if (!preallocated_output || preallocated_output->TotalBytes() != bytes) {
      return real_->AllocateRaw(alignment, bytes);
    }
    taken_through = this;
    std::lock_guard lock(mutex_);
    return *handed_out_.insert(std::exchange(preallocated_output, nullptr)->data());
  }

  // Tensors, and so all temporaries, come this way.
  void* AllocateRaw(size_t alignment, size_t bytes, const tf::AllocationAttributes& how) override {
    return real_->AllocateRaw(alignment, bytes, how);
  }

  void DeallocateRaw(void* data) override {
    if (!Forget(data)) real_->DeallocateRaw(data);
  }

  // False unless `data` is a preallocated output that has been handed out.
  bool Forget(void* data) {
    std::lock_guard lock(mutex_);
    const auto found = handed_out_.find(data);
    if (found == handed_out_.end()) return false;
    handed_out_.erase(found);
    return true;
  }

 private:
  tf::Allocator* const real_;
  std::mutex mutex_;
  std::multiset<void*> handed_out_;
};

struct RunningPieces {
  std::mutex mutex;
  std::map<const tf::OpKernelContext*, Piece*> by_context;
};
RunningPieces& running_pieces = *new RunningPieces;

}  // namespace

Piece::Piece(tf::OpKernelContext::Params* params, const std::vector<tf::Tensor>& targets)
    : context_(params), targets_(targets) {
  std::lock_guard lock(running_pieces.mutex);
  running_pieces.by_context[&context_] = this;
  any_is_running_ = true;
}

Piece::~Piece() {
  std::lock_guard lock(running_pieces.mutex);
  running_pieces.by_context.erase(&context_);
  any_is_running_ = !running_pieces.by_context.empty();
}

Piece* Piece::Of(const tf::OpKernelContext* context) {
  std::lock_guard lock(running_pieces.mutex);
  const auto found = running_pieces.by_context.find(context);
  return found == running_pieces.by_context.end() ? nullptr : found->second;
}

absl::Status Piece::AllocateOutput(int index, const tf::TensorShape& shape, tf::Tensor** out,
                                   tf::AllocatorAttributes attributes) {
  preallocated_output = nullptr;
  if (shape.num_elements() > kSafeLimit && !attributes.on_host()) {
    return Refusal(context_.op_kernel(), {"output", shape}, kSafeLimit);
  }
  tf::Tensor reshaped;
  if (!shape.num_elements() || attributes.on_host() || !reshaped.CopyFrom(targets_[index], shape)) {
    return context_.OpKernelContext::allocate_output(index, shape, out, attributes);
  }
  context_.release_output(index);  // As in stock's allocation, an earlier output is dropped.
  context_.set_output(index, std::move(reshaped));
  *out = context_.mutable_output(index);
  return absl::OkStatus();
}

absl::Status Piece::AdmitTemporary(tf::DataType type, const tf::TensorShape& shape) const {
  const tf::OpKernel& kernel = context_.op_kernel();
  if (shape.num_elements() <= kSafeLimit || IsByteScratch(kernel, type)) return absl::OkStatus();
  const Oversized tensor{"temporary", shape};
  return IsNeededVector(kernel, tensor) ? absl::OkStatus() : Refusal(kernel, tensor, kSafeLimit);
}

tf::Tensor Borrow(tf::DataType type, const Tensor& view, bool updated) {
  return {type, tf::TensorShape(view.shape),
          tf::core::RefCountPtr<tf::TensorBuffer>(new BorrowedBuffer(view, updated))};
}

absl::StatusOr<std::vector<tf::Tensor>> RunPiece(tf::Device* device, tf::OpKernelContext* whole,
                                                 tf::OpKernel* kernel,
                                                 const std::vector<tf::TensorValue>& inputs,
                                                 std::vector<tf::Tensor> targets) {
  DeviceWithAllocator preallocating(device, PreallocatingAllocator::For(device->GetAllocator({})));
  std::vector<tf::AllocatorAttributes> output_attributes(kernel->num_outputs());
  for (int i = 0; i < kernel->num_outputs(); ++i) {
    output_attributes[i].set_on_host(kernel->output_memory_types()[i] == tf::HOST_MEMORY);
  }
  targets.resize(kernel->num_outputs());

  tf::OpKernelContext::Params params = *whole->params();
  params.eigen_gpu_device = nullptr;  // The copy would delete the original's.
  params.op_kernel = kernel;
  params.device = &preallocating;
  params.inputs = inputs;
  params.input_alloc_attrs = {};
  params.output_attr_array = output_attributes.data();
  params.forward_from_array = nullptr;
  params.outputs_required_array = nullptr;
  params.track_allocations = false;

  Piece running(&params, targets);
  tf::OpKernelContext& piece = running.context();
  preallocated_output = targets.size() == 1 && targets[0].NumElements() ? &targets[0] : nullptr;
  taken_through = nullptr;
  StockCompute(device, kernel, &piece);
  preallocated_output = nullptr;
  // A result at an input's address is returned as that input, and nothing frees it. The allocator
  // would then ignore the real release of that memory.
  if (const tf::Tensor* result = taken_through ? piece.mutable_output(0) : nullptr) {
    const auto is_result = [&](tf::TensorValue input) { return input->SharesBufferWith(*result); };
    if (std::any_of(inputs.begin(), inputs.end(), is_result)) taken_through->Forget(result->data());
  }
  TF_RETURN_IF_ERROR(piece.status());
  std::vector<tf::Tensor> outputs;
  for (int i = 0; i < kernel->num_outputs(); ++i) {
    if (!piece.mutable_output(i)) return absl::InternalError("a piece has no output");
    outputs.push_back(*piece.mutable_output(i));
  }
  return outputs;
}

}  // namespace tf_int64
