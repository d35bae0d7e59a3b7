#include "plans/views.h"

namespace tf_int64::plans {

std::optional<Shape> BroadcastStrides(const Tensor& in, const Shape& shape) {
  if (in.shape.size() > shape.size()) return std::nullopt;
  Shape strides = in.strides();
  const size_t missing = shape.size() - in.shape.size();
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (in.shape[axis] == shape[missing + axis]) continue;
    if (in.shape[axis] != 1) return std::nullopt;
    strides[axis] = 0;
  }
  strides.insert(strides.begin(), missing, 0);
  return strides;
}

Shape AroundChannels(const Call& call) {
  const Shape shape = call.input(0).shape;
  if (call.string_attribute("data_format") == "NCHW")
    return {shape[0], shape[1], Product(shape, 2)};
  return {Product(shape, 0, shape.size() - 1), shape.back()};
}

void CopyToOutput(Call& call, const Axes& axes, int64_t offset) {
  const Tensor in = call.input(0);
  const Axes simple = Simplify(axes);
  const bool contiguous = simple.size() == 1 && simple[0].in == in.element_bytes;
  // A view keeps all of the input alive, which only a large part of it is worth.
  if (contiguous && offset % kAlignment == 0 && 2 * simple[0].size >= in.size()) {
    return call.AliasOutput(0, 0, offset / in.element_bytes);
  }
  StridedCopy(call.queue(), in.data + offset, call.AllocateOutput().data, axes, in.element_bytes);
}

}  // namespace tf_int64::plans
