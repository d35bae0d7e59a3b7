// Strided copy: reading and writing slices.

#include "plans/copies/slice_index.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

// The gradient op has the input's shape as `kInput`, and the slice's gradient as `kValue`.
namespace strided_slice {
enum Input { kInput, kBegin, kEnd, kStrides, kValue };
}

// A walk from a part of a tensor, which starts `offset` bytes into it, to a dense array.
struct Part {
  Axes axes;
  int64_t offset;
  Shape shape;  // With new axes, and without shrunk ones.
};

// Reads a StridedSlice's index expression as Python does. A range's ends are clamped to [0, size],
// or to [-1, size - 1] if it runs backwards, and it has ceil(|end - begin| / |step|) elements.
Part ReadIndex(const Call& call, const Shape& shape, int element_bytes) {
  using namespace strided_slice;
  const std::vector<SliceTerm> terms =
      SliceTerms(shape.size(), call.integers(kBegin), call.integers(kEnd), call.integers(kStrides),
                 [&](const char* mask) { return call.integer_attribute(mask); });
  Shape sizes = shape, strides = DenseStrides(shape, element_bytes);
  Shape result;
  int64_t offset = 0;
  for (const SliceTerm& term : terms) {
    if (term.kind == SliceTerm::kNewAxis) {
      result.push_back(1);
      continue;
    }
    const int64_t axis = term.axis, size = shape[axis], step = term.step;
    const int64_t low = step > 0 ? 0 : -1, high = size + low;
    const auto wrap = [&](int64_t index) { return index < 0 ? index + size : index; };
    const int64_t default_begin = step > 0 ? low : high, default_end = step > 0 ? high : low;
    int64_t begin = term.begin ? wrap(*term.begin) : default_begin;
    if (term.kind == SliceTerm::kPosition) {
      if (begin < 0 || begin >= size) throw InvalidArgument("a slice index is out of bounds");
      sizes[axis] = 1;
    } else {
      begin = std::clamp(begin, low, high);
      const int64_t end = term.end ? std::clamp(wrap(*term.end), low, high) : default_end;
      const int64_t span = step > 0 ? end - begin : begin - end;
      sizes[axis] = span > 0 ? 1 + std::abs((span - 1) / step) : 0;
      result.push_back(sizes[axis]);
    }
    offset += begin * strides[axis];
    if (sizes[axis] > 1) strides[axis] *= step;
  }
  return {DenseOutput(sizes, strides, element_bytes), offset, result};
}

// Writes the value, which may be broadcast, to the slice of `target`.
void AssignSlice(Call& call, const Tensor& target) {
  const Part part = ReadIndex(call, target.shape, target.element_bytes);
  Tensor value = call.input(strided_slice::kValue);
  while (value.shape.size() > part.shape.size() && value.shape[0] == 1) {
    value.shape.erase(value.shape.begin());
  }
  const std::optional<Shape> strides = BroadcastStrides(value, part.shape);
  if (!strides) throw InvalidArgument("the value can't be broadcast to the slice's shape");
  // The two lists differ only in axes of size 1.
  Axes axes;
  size_t at = 0;
  for (const Axis& axis : part.axes) {
    if (axis.size == 1) continue;
    while (part.shape[at] == 1) ++at;
    axes.push_back({axis.size, (*strides)[at++], axis.in});
  }
  StridedCopy(call.queue(), value.data, target.data + part.offset, axes, target.element_bytes);
}

void Slice(Call& call) {
  enum { kInput, kBegin };
  const Tensor in = call.input(kInput);
  const Shape begin = call.integers(kBegin), &shape = call.output_shape();
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (begin.at(axis) < 0 || begin[axis] > in.shape[axis] - shape.at(axis)) {
      throw InvalidArgument("the slice is out of bounds on axis " + std::to_string(axis));
    }
  }
  CopyToOutput(call, DenseOutput(shape, in.strides(), in.element_bytes), Dot(begin, in.strides()));
}

void StridedSlice(Call& call) {
  const Tensor in = call.input(strided_slice::kInput);
  const Part part = ReadIndex(call, in.shape, in.element_bytes);
  if (Product(SizesOf(part.axes)) != Product(call.output_shape())) throw Declined();
  CopyToOutput(call, part.axes, part.offset);
}

void StridedSliceGradient(Call& call) {
  const Tensor gradient = call.input(strided_slice::kValue);
  Part part = ReadIndex(call, call.output_shape(), gradient.element_bytes);
  const auto without_ones = [](Shape shape) {
    shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
    return shape;
  };
  if (without_ones(SizesOf(part.axes)) != without_ones(gradient.shape)) {
    throw InvalidArgument("the gradient does not have the shape of the slice");
  }
  for (Axis& axis : part.axes) std::swap(axis.in, axis.out);
  const Tensor out = call.AllocateOutput();
  call.queue().FillBytes(out.data, 0, out.bytes());
  StridedCopy(call.queue(), gradient.data, out.data + part.offset, part.axes, out.element_bytes);
}

void AssignVariableSlice(Call& call) {
  if (call.on_host(strided_slice::kValue)) throw Declined();
  call.Lock(/*writes=*/true);
  AssignSlice(call, call.input(strided_slice::kInput));
}

void UpdateSlice(Call& call) { AssignSlice(call, OutputAsCopyOf(call, strided_slice::kInput)); }

}  // namespace

void AddSliceRules(RuleTable& table) {
  table.For("Slice").Plan("strided copy", Slice);
  table.For("StridedSlice").Plan("strided copy", StridedSlice);
  table.For("StridedSliceGrad")
      .Plan("strided copy", StridedSliceGradient)
      .OutputShapeIn<strided_slice::kInput>();
  table.For("ResourceStridedSliceAssign StridedSliceAssign")
      .Plan("strided copy", AssignVariableSlice);
  table.For("TensorStridedSliceUpdate").Plan("strided copy", UpdateSlice);
}

}  // namespace tf_int64::plans
