// Strided copy: constant and mirrored padding.
#include <array>

#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// Only PadV2 has the constant, which is in host memory.
namespace pad_op {
enum Input { kInput, kPaddings, kConstantValues };
}

// One of the three stretches of a padded axis, and the original positions that it shows.
struct Stretch {
  int64_t padded, original, size;
  bool mirrored;
};

// By axis: the stretch before the original, the original, and the one after.
std::vector<std::array<Stretch, 3>> Mirrors(const Call& call, const Shape& original) {
  const Shape paddings = call.integers(pad_op::kPaddings);
  // REFLECT leaves the outermost element out of its mirror image, and SYMMETRIC repeats it.
  const int64_t edge = call.string_attribute("mode") == "REFLECT" ? 1 : 0;
  std::vector<std::array<Stretch, 3>> axes;
  for (size_t axis = 0; axis < original.size(); ++axis) {
    const int64_t before = paddings.at(2 * axis), after = paddings.at(2 * axis + 1);
    const int64_t size = original[axis];
    if (std::min(before, after) < 0 || std::max(before, after) > size - edge) {
      throw InvalidArgument("a mirrored padding is negative, or wider than its axis allows");
    }
    axes.push_back({{{0, edge, before, /*mirrored=*/true},
                     {before, 0, size, /*mirrored=*/false},
                     {before + size, size - edge - after, after, /*mirrored=*/true}}});
  }
  return axes;
}

// Calls `visit(origin in the original, first in `padded`, shape, strides)` for each block of the
// padded tensor, read in the original's direction. The original's own place comes first.
template <class Visit>
void ForEachMirrorImage(const Call& call, const Shape& original, const Tensor& padded,
                        Visit visit) {
  const auto axes = Mirrors(call, original);
  ForEachBox(Shape(axes.size(), 3), 1, [&](const Box& which) {
    Shape origin, shape, strides = padded.strides();
    char* first = padded.data;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      // Starting at the middle stretch puts the original first.
      const Stretch& stretch = axes[axis][(which.origin[axis] + 1) % 3];
      origin.push_back(stretch.original);
      shape.push_back(stretch.size);
      first += stretch.padded * strides[axis];
      if (stretch.mirrored) {
        first += (stretch.size - 1) * strides[axis];
        strides[axis] = -strides[axis];
      }
    }
    if (Product(shape)) visit(origin, first, shape, strides);
  });
}

void Pad(Call& call) {
  using namespace pad_op;
  const Tensor in = call.input(kInput);
  if (in.shape == call.output_shape()) return call.AliasOutput(0, kInput, /*first=*/0);
  const Shape paddings = call.integers(kPaddings), repeat(in.shape.size(), 0);
  const Tensor out = call.AllocateOutput();
  const char* given =
      call.input_count() > kConstantValues ? OnHost(call, kConstantValues) : nullptr;
  const char* value = Element(call, in, given).data;
  // Each axis in turn loses its two borders, until only the input's place is left.
  Shape origin = repeat, shape = out.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = paddings[2 * axis];
    shape[axis] = before;
    Place(call, value, shape, repeat, out, origin);
    origin[axis] = before + in.shape[axis];
    shape[axis] = paddings[2 * axis + 1];
    Place(call, value, shape, repeat, out, origin);
    origin[axis] = before;
    shape[axis] = in.shape[axis];
  }
  Place(call, in.data, in.shape, in.strides(), out, origin);
}

void MirrorPad(Call& call) {
  const Tensor in = call.input(pad_op::kInput), out = call.AllocateOutput();
  const Shape from = in.strides();
  ForEachMirrorImage(call, in.shape, out, [&](auto& origin, char* first, auto& shape, auto& to) {
    Axes axes;
    for (size_t i = 0; i < shape.size(); ++i) axes.push_back({shape[i], from[i], to[i]});
    StridedCopy(call.queue(), in.data + Dot(origin, from), first, axes, in.element_bytes);
  });
}

// The original's own block is copied, and each mirror image is then added to the place that it
// shows.
void MirrorPadGradient(Call& call) {
  const Tensor in = call.input(pad_op::kInput), out = call.AllocateOutput();
  bool is_original = true;
  ForEachMirrorImage(call, out.shape, in, [&](auto& origin, char* first, auto& shape, auto& from) {
    if (is_original) {
      is_original = false;
      return Place(call, first, shape, from, out, origin);
    }
    constexpr int64_t kSpread = 4;  // Room for the copies below.
    ForEachBox(shape, DivideUp(call.queue().piece(), kSpread), [&](const Box& box) {
      Window window{origin, box.shape};
      for (int axis = 0; axis < out.rank(); ++axis) window.origin[axis] += box.origin[axis];
      const Tensor image = call.Temporary(in.dtype, box.shape), sum = Read(call, out, window);
      Place(call, first + Dot(box.origin, from), box.shape, from, image, Shape(out.rank()));
      Write(call, Apply(call, "AddV2", {sum, image}, sum), out, window.origin);
    });
  });
}

double PadBound(const CallSizes& call) {
  using namespace pad_op;
  double size = 1;
  for (int axis = 0; axis < call.rank(kInput); ++axis) {
    size *= static_cast<double>(call.dim(kInput, axis)) + call.integer(kPaddings, 2 * axis) +
            call.integer(kPaddings, 2 * axis + 1);
  }
  return size;
}

}  // namespace

void AddPadRules(RuleTable& table) {
  table.For("Pad PadV2").Plan("strided copy", Pad).OutputBound(PadBound);
  table.For("MirrorPad").Plan("strided copy", MirrorPad).OutputBound(PadBound);
  table.For("MirrorPadGrad").Plan("strided copy", MirrorPadGradient);
}

}  // namespace tf_int64::plans
