#include "bindings/dlpack.h"

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include <ATen/dlpack.h>  // PyTorch's copy, for a machine with no network.
#endif

#include <cstring>

#include "kernels/driver.h"

namespace tf_int64 {
namespace {

// The kernels that take these tensors compute only with real numbers.
Type TypeOf(DLDataType type) {
  if (type.code == kDLBfloat && type.bits == 16) return Type::kBfloat16;
  if (type.code != kDLFloat) return Type::kOpaque;
  if (type.bits == 16) return Type::kFloat16;
  if (type.bits == 32) return Type::kFloat32;
  return type.bits == 64 ? Type::kFloat64 : Type::kOpaque;
}

}  // namespace

DlTensor::DlTensor(pybind11::capsule source) : capsule(std::move(source)) {
  if (!capsule.name() || std::strcmp(capsule.name(), "dltensor")) {
    throw InvalidArgument("expected a DLPack capsule that has not been consumed");
  }
  const DLTensor& given = capsule.get_pointer<DLManagedTensor>()->dl_tensor;
  if (given.device.device_type != kDLCUDA && given.device.device_type != kDLCUDAManaged) {
    throw InvalidArgument("the tensor is not in GPU memory");
  }
  if (given.dtype.lanes != 1 || !given.dtype.bits || given.dtype.bits % 8) {
    throw pybind11::type_error("the elements are not single numbers of whole bytes");
  }
  data = static_cast<char*>(given.data) + given.byte_offset;
  shape.assign(given.shape, given.shape + given.ndim);
  element_bytes = given.dtype.bits / 8;
  dtype = TypeOf(given.dtype);
  type = {given.dtype.code, given.dtype.bits};
  const Shape dense = DenseStrides(shape, 1);
  for (int axis = 0; given.strides && size() && axis < given.ndim; ++axis) {
    if (shape[axis] > 1 && given.strides[axis] != dense[axis]) {
      throw InvalidArgument("the tensor is not contiguous");
    }
  }
  if (size()) {
    device = driver::CardOf(data);
    if (!device) throw InvalidArgument("the tensor is not in GPU memory");
  }
}

}  // namespace tf_int64
