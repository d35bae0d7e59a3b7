#include "runtime/describe.h"

#include "tensorflow/core/framework/resource_handle.h"
#include "tensorflow/core/util/determinism.h"

namespace tf_int64 {
namespace {

Tensor Describe(void* data, tf::DataType type, const tf::TensorShape& shape) {
  const auto dims = shape.dim_sizes();
  const std::optional<Real> real = type == tf::DT_HALF       ? Real::kFloat16
                                   : type == tf::DT_BFLOAT16 ? Real::kBfloat16
                                   : type == tf::DT_FLOAT    ? Real::kFloat32
                                   : type == tf::DT_DOUBLE   ? std::optional(Real::kFloat64)
                                                             : std::nullopt;
  return {static_cast<char*>(data), {dims.begin(), dims.end()}, tf::DataTypeSize(type), real};
}

}  // namespace

Tensor Describe(const tf::Tensor& tensor) {
  return Describe(tensor.data(), tensor.dtype(), tensor.shape());
}

std::optional<Inputs> DescribeInputs(tf::OpKernelContext* context) {
  Inputs inputs{{}, tf::OpDeterminismRequired(), 0};
  tf::TryGetNodeAttr(context->op_kernel().def(), "batch_dims", &inputs.batch_dims);
  for (const tf::TensorValue& input : context->params()->inputs) {
    if (input->dtype() != tf::DT_RESOURCE) {
      inputs.push_back(Describe(*input.tensor));
      continue;
    }
    // The variable itself may be locked by the kernel that is running.
    if (input->NumElements() != 1) return std::nullopt;
    const auto& held = static_cast<tf::ResourceHandle*>(input->data())->dtypes_and_shapes();
    tf::TensorShape shape;
    if (held.size() != 1 || !held[0].shape.AsTensorShape(&shape)) return std::nullopt;
    inputs.push_back(Describe(nullptr, held[0].dtype, shape));
  }
  return inputs;
}

}  // namespace tf_int64
