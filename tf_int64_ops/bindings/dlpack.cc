#include "bindings/dlpack.h"

#include <cstring>

#include "kernels/driver.h"

namespace tf_int64 {
namespace {

// The start of what a capsule named "dltensor" points to.
struct Layout {
  char* data;
  int32_t device_type, device, rank;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};
constexpr int kCudaDevice = 2, kManagedDevice = 13, kFloatCode = 2, kBfloatCode = 4;

// The kernels that take these tensors compute only with real numbers.
Type TypeOf(const Layout& layout) {
  if (layout.code == kBfloatCode && layout.bits == 16) return Type::kBfloat16;
  if (layout.code != kFloatCode) return Type::kOpaque;
  if (layout.bits == 16) return Type::kFloat16;
  if (layout.bits == 32) return Type::kFloat32;
  return layout.bits == 64 ? Type::kFloat64 : Type::kOpaque;
}

}  // namespace

DlTensor::DlTensor(pybind11::capsule source) : capsule(std::move(source)) {
  if (!capsule.name() || std::strcmp(capsule.name(), "dltensor")) {
    throw InvalidArgument("expected a DLPack capsule that has not been consumed");
  }
  const Layout& layout = *capsule.get_pointer<Layout>();
  if (layout.device_type != kCudaDevice && layout.device_type != kManagedDevice) {
    throw InvalidArgument("the tensor is not in GPU memory");
  }
  if (layout.lanes != 1 || !layout.bits || layout.bits % 8) {
    throw pybind11::type_error("the elements are not single numbers of whole bytes");
  }
  data = layout.data + layout.byte_offset;
  shape.assign(layout.shape, layout.shape + layout.rank);
  element_bytes = layout.bits / 8;
  dtype = TypeOf(layout);
  type = {layout.code, layout.bits};
  const Shape dense = DenseStrides(shape, 1);
  for (int axis = 0; layout.strides && size() && axis < layout.rank; ++axis) {
    if (shape[axis] > 1 && layout.strides[axis] != dense[axis]) {
      throw InvalidArgument("the tensor is not contiguous");
    }
  }
  if (size()) {
    device = driver::CardOf(data);
    if (!device) throw InvalidArgument("the tensor is not in GPU memory");
  }
}

}  // namespace tf_int64
