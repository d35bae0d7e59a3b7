#include "runtime/call/describe.h"

#include "release/framework.h"
#include "runtime/settings.h"
#include "tensorflow/core/framework/resource_handle.h"
#include "tensorflow/core/util/determinism.h"

namespace tf_int64 {
namespace {

// In the order of Type.
constexpr tf::DataType kTypes[] = {tf::DT_HALF,      tf::DT_BFLOAT16,   tf::DT_FLOAT, tf::DT_DOUBLE,
                                   tf::DT_COMPLEX64, tf::DT_COMPLEX128, tf::DT_INT8,  tf::DT_INT16,
                                   tf::DT_INT32,     tf::DT_INT64,      tf::DT_UINT8, tf::DT_UINT16,
                                   tf::DT_UINT32,    tf::DT_UINT64,     tf::DT_BOOL,  tf::DT_UINT8};

Tensor DescribeMemory(void* data, tf::DataType type, const tf::TensorShape& shape) {
  const auto dims = shape.dim_sizes();
  return {
      static_cast<char*>(data), {dims.begin(), dims.end()}, tf::DataTypeSize(type), TypeOf(type)};
}

}  // namespace

Type TypeOf(tf::DataType type) {
  return std::min(static_cast<Type>(absl::c_find(kTypes, type) - kTypes), Type::kOpaque);
}

tf::DataType DataTypeOf(Type type) { return kTypes[static_cast<int>(type)]; }

Tensor Keep(const tf::Tensor& tensor) {
  Tensor kept = Describe(tensor);
  kept.owner = std::make_shared<tf::Tensor>(tensor);
  return kept;
}

Tensor Describe(const tf::Tensor& tensor) {
  return DescribeMemory(tensor.data(), tensor.dtype(), tensor.shape());
}

stream_executor::Stream* StreamOf(tf::DeviceBase* device, tf::OpKernelContext* context) {
  tf::DeviceContext* chosen = context->op_device_context();
  return (chosen ? chosen : device->tensorflow_accelerator_device_info()->default_context)
      ->stream();
}

std::optional<Inputs> DescribeInputs(tf::OpKernelContext* context) {
  Inputs inputs{{}, tf::OpDeterminismRequired(), 0, threshold};
  tf::TryGetNodeAttr(context->op_kernel().def(), "batch_dims", &inputs.batch_dims);
  tf::TryGetNodeAttr(context->op_kernel().def(), "axis", &inputs.axis);
  tf::TryGetNodeAttr(context->op_kernel().def(), "padding", &inputs.padding);
  std::string hint;
  tf::TryGetNodeAttr(context->op_kernel().def(), "communication_hint", &hint);
  inputs.uses_nccl = hint == "nccl" || release::SessionUsesNccl(*context);
  for (const tf::TensorValue& input : context->params()->inputs) {
    const bool has_integer = tf::DataTypeIsInteger(input->dtype()) && input->NumElements() &&
                             context->input_memory_type(inputs.size()) == tf::HOST_MEMORY;
    double& product = inputs.products.emplace_back(has_integer);
    for (int64_t i = 0; product != 0 && i < input->NumElements(); ++i) {
      product *= IntegerAt(input->data(), TypeOf(input->dtype()), i);
    }
    if (input->dtype() != tf::DT_RESOURCE) {
      inputs.push_back(Describe(*input.tensor));
      continue;
    }
    // The variable itself may be locked by the kernel that is running.
    if (input->NumElements() != 1) return std::nullopt;
    const auto& held = static_cast<tf::ResourceHandle*>(input->data())->dtypes_and_shapes();
    tf::TensorShape shape;
    if (held.size() != 1 || !held[0].shape.AsTensorShape(&shape)) return std::nullopt;
    inputs.push_back(DescribeMemory(nullptr, held[0].dtype, shape));
  }
  return inputs;
}

}  // namespace tf_int64
