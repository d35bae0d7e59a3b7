// Strided copy: slices, and the gradient of one.
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// A walk from a part of a tensor, which starts `offset` bytes into it, to a dense array.
struct Part {
  Axes axes;
  int64_t offset;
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
  int64_t offset = 0, axis = 0;
  for (size_t i = 0; i < begins.size(); ++i) {
    if (has("ellipsis_mask", i)) {
      axis = shape.size();
      for (size_t later = i + 1; later < begins.size(); ++later)
        axis -= !has("new_axis_mask", later);
      continue;
    }
    if (has("new_axis_mask", i)) continue;
    if (axis < 0 || axis >= static_cast<int64_t>(shape.size()) || steps[i] == 0) {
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
    }
    offset += begin * strides[axis];
    strides[axis] *= sizes[axis] > 1 ? step : 1;
    ++axis;
  }
  return {DenseOutput(sizes, strides, element_bytes), offset};
}

}  // namespace

bool Slice(Call& call) {
  const Tensor in = call.input(0);
  const Shape begin = call.integers(1), &shape = call.output_shape();
  for (size_t axis = 0; axis < in.shape.size(); ++axis) {
    if (begin.at(axis) < 0 || begin[axis] > in.shape[axis] - shape.at(axis)) {
      throw InvalidArgument("the slice is out of bounds on axis " + std::to_string(axis));
    }
  }
  CopyToOutput(call, DenseOutput(shape, in.strides(), in.element_bytes), Dot(begin, in.strides()));
  return true;
}

bool StridedSlice(Call& call) {
  const Tensor in = call.input(0);
  const Part part = ReadIndex(call, in.shape, in.element_bytes);
  if (Product(SizesOf(part.axes)) != Product(call.output_shape())) return false;
  CopyToOutput(call, part.axes, part.offset);
  return true;
}

bool StridedSliceGradient(Call& call) {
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
  return true;
}

}  // namespace tf_int64::plans
