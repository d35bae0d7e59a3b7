// Strided copy: reading and writing slices.
#include "plans/parts.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// A walk from a part of a tensor, which starts `offset` bytes into it, to a dense array.
struct Part {
  Axes axes;
  int64_t offset;
  Shape shape;  // With new axes, and without shrunk ones.
};

// Reads a StridedSlice's index expression, which is in the inputs 1 to 3 and in five bit masks.
Part ReadIndex(const Call& call, const Shape& shape, int element_bytes) {
  const Shape begins = call.integers(1), ends = call.integers(2), steps = call.integers(3);
  const auto has = [&](const char* mask, size_t i) {
    return call.integer_attribute(mask) >> i & 1;
  };
  if (begins.size() != ends.size() || begins.size() != steps.size()) {
    throw InvalidArgument("begin, end and strides must be of one length");
  }
  Shape sizes = shape, strides = DenseStrides(shape, element_bytes);
  Shape result;
  int64_t offset = 0, axis = 0;
  for (size_t i = 0; i < begins.size(); ++i) {
    if (has("ellipsis_mask", i)) {
      int64_t end = shape.size();
      for (size_t later = i + 1; later < begins.size(); ++later)
        end -= !has("new_axis_mask", later);
      while (axis < end) result.push_back(shape[axis++]);
      continue;
    }
    if (has("new_axis_mask", i)) {
      result.push_back(1);
      continue;
    }
    if (axis >= static_cast<int64_t>(shape.size()) || steps[i] == 0) {
      throw InvalidArgument("a slice has too many indices, or a stride of 0");
    }
    const int64_t size = shape[axis], step = steps[i];
    const int64_t low = step > 0 ? 0 : -1, high = size + low;
    const auto wrap = [&](int64_t index) { return index < 0 ? index + size : index; };
    int64_t begin = wrap(begins[i]);
    if (has("shrink_axis_mask", i)) {
      if (begin < 0 || begin >= size) throw InvalidArgument("a slice index is out of bounds");
      sizes[axis] = 1;
    } else {
      begin = has("begin_mask", i) ? (step > 0 ? low : high) : std::clamp(begin, low, high);
      const int64_t end =
          has("end_mask", i) ? (step > 0 ? high : low) : std::clamp(wrap(ends[i]), low, high);
      const int64_t span = step > 0 ? end - begin : begin - end;
      sizes[axis] = span > 0 ? 1 + std::abs((span - 1) / step) : 0;
      result.push_back(sizes[axis]);
    }
    offset += begin * strides[axis];
    strides[axis] *= sizes[axis] > 1 ? step : 1;
    ++axis;
  }
  result.insert(result.end(), shape.begin() + axis, shape.end());
  return {DenseOutput(sizes, strides, element_bytes), offset, result};
}

// Writes input 4, which may be broadcast, to the slice of `target`.
void AssignSlice(Call& call, const Tensor& target) {
  const Part part = ReadIndex(call, target.shape, target.element_bytes);
  Tensor value = call.input(4);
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

}  // namespace

void Slice(Call& call) {
  const Tensor in = call.input(0);
  const Shape begin = call.integers(1), &shape = call.output_shape();
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (begin.at(axis) < 0 || begin[axis] > in.shape[axis] - shape.at(axis)) {
      throw InvalidArgument("the slice is out of bounds on axis " + std::to_string(axis));
    }
  }
  CopyToOutput(call, DenseOutput(shape, in.strides(), in.element_bytes), Dot(begin, in.strides()));
}

void StridedSlice(Call& call) {
  const Tensor in = call.input(0);
  const Part part = ReadIndex(call, in.shape, in.element_bytes);
  if (Product(SizesOf(part.axes)) != Product(call.output_shape())) throw Declined();
  CopyToOutput(call, part.axes, part.offset);
}

void StridedSliceGradient(Call& call) {
  const Tensor gradient = call.input(4);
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
  if (call.on_host(4)) throw Declined();
  call.Lock(/*writes=*/true);
  AssignSlice(call, call.input(0));
}

void UpdateSlice(Call& call) { AssignSlice(call, OutputAsCopyOf(call, 0)); }

}  // namespace tf_int64::plans
