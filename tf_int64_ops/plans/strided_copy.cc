// Strided copy: ops that rearrange whole tensors, run by our kernel.
#include "kernels/sum.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// Copies an array of `shape`, read with `strides`, into `out` at `origin`.
void Place(Call& call, const char* in, const Shape& shape, const Shape& strides, const Tensor& out,
           const Shape& origin) {
  const Shape out_strides = out.strides();
  Axes axes;
  for (size_t i = 0; i < shape.size(); ++i) axes.push_back({shape[i], strides[i], out_strides[i]});
  StridedCopy(call.queue(), in, out.data + Dot(origin, out_strides), axes, out.element_bytes);
}

// Lays the first `count` inputs side by side, from output axis `axis` inwards.
bool Join(Call& call, int count, int64_t axis) {
  const Shape& shape = call.output_shape();
  if (axis < 0) axis += shape.size();
  if (count == 1) return call.AliasOutput(0, 0, 0), true;
  const int64_t rows = Product(shape, 0, axis);
  const Tensor out = call.AllocateOutput().View(0, {rows, Product(shape, axis)});
  int64_t column = 0;
  for (int i = 0; i < count && rows > 0; ++i) {
    const Tensor in = call.input(i).View(0, {rows, call.size(i) / rows});
    Place(call, in.data, in.shape, in.strides(), out, {0, column});
    column += in.shape[1];
  }
  return true;
}

}  // namespace

bool Transpose(Call& call) {
  Shape permutation = call.integers(1);
  for (int64_t& axis : permutation) axis += axis < 0 ? call.rank(0) : 0;
  CopyToOutput(call, TransposeAxes(call.input(0), permutation));
  return true;
}

bool Tile(Call& call) {
  CopyToOutput(call, TileAxes(call.input(0), call.integers(1)));
  return true;
}

bool BroadcastTo(Call& call) {
  const Tensor in = call.input(0);
  const std::optional<Shape> strides = BroadcastStrides(in, call.output_shape());
  if (!strides) throw InvalidArgument("the input can't be broadcast to this shape");
  CopyToOutput(call, DenseOutput(call.output_shape(), *strides, in.element_bytes));
  return true;
}

bool Reverse(Call& call) {
  const Tensor in = call.input(0);
  const std::vector<bool> reversed = MarkAxes(in.shape.size(), call.integers(1));
  Shape strides = in.strides();
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (!reversed[axis]) continue;
    offset += (in.shape[axis] - 1) * strides[axis];
    strides[axis] *= -1;
  }
  CopyToOutput(call, DenseOutput(in.shape, strides, in.element_bytes), offset);
  return true;
}

bool Concat(Call& call) {
  const int count = call.input_count() - 1;
  return Join(call, count, call.integers(count).at(0));
}

bool Pack(Call& call) { return Join(call, call.input_count(), call.integer_attribute("axis")); }

// The inputs are the tensor, the paddings and, in the second version, the value in host memory.
bool Pad(Call& call) {
  const Tensor in = call.input(0);
  if (in.shape == call.output_shape()) return call.AliasOutput(0, 0, 0), true;
  const Shape paddings = call.integers(1), repeat(in.shape.size(), 0);
  const Tensor out = call.AllocateOutput();
  char* value = call.queue().Scratch(in.element_bytes);
  for (int i = 0; i < in.element_bytes; ++i) {
    call.queue().FillBytes(value + i, call.input_count() > 2 ? call.input(2).data[i] : 0, 1);
  }
  // Each axis in turn loses its two borders, until only the input's place is left.
  Shape origin = repeat, shape = out.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = paddings[2 * axis];
    shape[axis] = before;
    Place(call, value, shape, repeat, out, origin);
    origin[axis] = before + in.shape[axis], shape[axis] = paddings[2 * axis + 1];
    Place(call, value, shape, repeat, out, origin);
    origin[axis] = before, shape[axis] = in.shape[axis];
  }
  Place(call, in.data, in.shape, in.strides(), out, origin);
  return true;
}

double PadBound(const CallSizes& call) {
  double size = 1;
  for (int axis = 0; axis < call.rank(0); ++axis) {
    size *= static_cast<double>(call.dim(0, axis)) + call.integer(1, 2 * axis) +
            call.integer(1, 2 * axis + 1);
  }
  return size;
}

double TotalBound(const CallSizes& call) {
  double total = 0;
  for (int i = 0; i < call.input_count(); ++i) total += call.size(i);
  return total;
}

}  // namespace tf_int64::plans
