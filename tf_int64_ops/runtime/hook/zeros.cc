#include "runtime/hook/zeros.h"

#include "release/framework.h"

namespace tf_int64 {

bool IsLargeZeros(const tf::TensorProto& constant) {
  tf::TensorShape shape;
  if (!tf::DataTypeCanUseMemcpy(constant.dtype()) ||
      !tf::TensorShape::BuildTensorShape(constant.tensor_shape(), &shape).ok()) {
    return false;
  }
  const double bytes = double{1} * shape.num_elements() * tf::DataTypeSize(constant.dtype());
  if (bytes < 0x1p31 || bytes >= 0x1p62) return false;
  tf::TensorProto bare;
  bare.set_dtype(constant.dtype());
  *bare.mutable_tensor_shape() = constant.tensor_shape();
  return bare.ByteSizeLong() == constant.ByteSizeLong();
}

absl::Status MakeZeros(tf::Device* device, const tf::TensorProto& constant, tf::Tensor* made) {
  const tf::TensorShape shape(constant.tensor_shape());
  *made = tf::Tensor(device->GetAllocator({}), constant.dtype(), shape);
  if (!made->IsInitialized()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("OOM when allocating a constant of shape ", shape.DebugString()));
  }
  stream_executor::Stream* stream = device->tensorflow_accelerator_device_info()->stream;
  const release::DeviceMemory memory(made->data(), made->TotalBytes());
  TF_RETURN_IF_ERROR(release::FillWithZeros(stream, memory));
  return stream->BlockHostUntilDone();
}

}  // namespace tf_int64
