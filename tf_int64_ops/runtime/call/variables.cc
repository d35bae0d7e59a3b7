#include "runtime/call/variables.h"

#include <set>

#include "tensorflow/core/framework/resource_mgr.h"

namespace tf_int64 {

LockedVariables::~LockedVariables() {
  for (MutexPointer mutex : held_) {
    if (writes_) {
      mutex->unlock();
    } else {
      mutex->unlock_shared();
    }
  }
}

absl::Status LockedVariables::Lock(tf::OpKernelContext* context, bool writes) {
  writes_ = writes;
  std::set<MutexPointer> mutexes;  // TensorFlow's kernels also lock in the order of addresses.
  for (int i = 0; i < context->num_inputs(); ++i) {
    const tf::TensorValue& input = context->params()->inputs[i];
    if (input.is_ref()) {
      mutexes.insert(input.mutex_if_ref);
      values_[i] = input.tensor;
    } else if (input->dtype() == tf::DT_RESOURCE) {
      if (input->NumElements() != 1) return absl::InvalidArgumentError("a handle must be a scalar");
      auto& variable = resources_.emplace_back();
      TF_RETURN_IF_ERROR(
          tf::LookupResource(context, *static_cast<tf::ResourceHandle*>(input->data()), &variable));
      mutexes.insert(variable->mu());
      values_[i] = variable->tensor();
    }
  }
  for (MutexPointer mutex : mutexes) {
    if (writes) {
      mutex->lock();
    } else {
      mutex->lock_shared();
    }
    held_.push_back(mutex);
  }
  const tf::OpKernel& kernel = context->op_kernel();
  const tf::DataType type = VariableType(kernel);
  for (const auto& [input, value] : values_) {
    if (!value->IsInitialized()) {
      return absl::FailedPreconditionError(kernel.type_string() + ": a variable has no value yet");
    }
    if (value->dtype() != type) {
      return absl::InvalidArgumentError(absl::StrCat(kernel.type_string(), ": a variable holds ",
                                                     tf::DataTypeString(value->dtype()), ", not ",
                                                     tf::DataTypeString(type)));
    }
  }
  return absl::OkStatus();
}

tf::Tensor* LockedVariables::value(int input) const {
  const auto found = values_.find(input);
  return found == values_.end() ? nullptr : found->second;
}

tf::DataType VariableType(const tf::OpKernel& kernel) {
  tf::DataType type = tf::DT_INVALID;
  if (!tf::TryGetNodeAttr(kernel.def(), "T", &type)) {
    tf::TryGetNodeAttr(kernel.def(), "dtype", &type);
  }
  return type;
}

Shape VariableShape(tf::OpKernelContext* context) {
  const tf::Tensor& input = *context->params()->inputs[0].tensor;
  tf::TensorShape shape = input.shape();
  if (input.dtype() == tf::DT_RESOURCE) {
    tf::core::RefCountPtr<tf::Var> variable;
    if (input.NumElements() != 1 ||
        !tf::LookupResource(context, *static_cast<tf::ResourceHandle*>(input.data()), &variable)
             .ok()) {
      return {};
    }
    tf::tf_shared_lock lock(*variable->mu());
    shape = variable->tensor()->shape();
  }
  const auto sizes = shape.dim_sizes();
  return {sizes.begin(), sizes.end()};
}

tf::Tensor HandleTo(tf::Device* device, tf::Tensor value) {
  auto* variable = new tf::Var(value.dtype());
  *variable->tensor() = std::move(value);
  variable->is_initialized = true;
  tf::Tensor handle(tf::DT_RESOURCE, {});
  handle.scalar<tf::ResourceHandle>()() =
      tf::ResourceHandle::MakeRefCountingHandle(variable, device->name());
  return handle;
}

}  // namespace tf_int64
