// Strided copy: ops that move blocks of an image into its channels or its batch, and back.

#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/core/windows.h"

namespace tf_int64::plans {
namespace {

void SwapSides(Axes& axes) {
  for (Axis& axis : axes) std::swap(axis.in, axis.out);
  std::stable_sort(axes.begin(), axes.end(), [](Axis a, Axis b) { return a.out > b.out; });
}

// From the tensor with the larger images to the one with more channels.
Axes SpaceToDepthAxes(const Call& call, const Tensor& space) {
  const bool has_vectors = space.rank() == 5;  // Of four channels, which stay together.
  if (has_vectors && space.dtype != Type::kOpaque) {
    throw InvalidArgument("only qint8 has vectors of channels");
  }
  const int64_t side = call.integer_attribute("block_size");
  const Shape& s = space.shape;
  if (ChannelsComeFirst(call)) {
    const int64_t vector = has_vectors ? s[4] : 1;
    return TransposeAxes(space.View(0, {s[0], s[1], s[2] / side, side, s[3] / side, side, vector}),
                         {0, 3, 5, 1, 2, 4, 6});
  }
  return TransposeAxes(space.View(0, {s[0], s[1] / side, side, s[2] / side, side, s[3]}),
                       {0, 1, 3, 2, 4, 5});
}

// Each position within a block has its own run of samples in `batch`.
void MoveBlocks(Call& call, const Tensor& space, const Tensor& batch, bool to_batch) {
  const Shape sides =
      call.input_count() == 3 ? call.integers(1) : Shape(2, call.integer_attribute("block_size"));
  const Shape margins = call.integers(call.input_count() - 1);
  const Shape in_space = space.strides(), in_batch = batch.strides();
  if (std::any_of(margins.begin(), margins.end(), [](int64_t margin) { return margin < 0; })) {
    throw InvalidArgument("paddings and crops can't be negative");
  }
  if (to_batch && batch.size() != space.size()) FillWith(call, batch, nullptr);
  ForEachBox(sides, 1, [&](const Box& within) {
    char *in = space.data, *out = batch.data + within.first * space.shape[0] * in_batch[0];
    Axes axes;
    for (int i = 0; i < space.rank(); ++i) {
      axes.push_back({space.shape[i], in_space[i], in_batch[i]});
    }
    for (size_t i = 0; i < sides.size(); ++i) {
      Axis& axis = axes.at(i + 1);
      const int64_t shift = margins.at(2 * i) - within.origin[i];
      const int64_t first = DivideUp(shift, sides[i]), end = DivideUp(axis.size + shift, sides[i]);
      in += (first * sides[i] - shift) * axis.in;
      out += first * axis.out;
      axis = {end - first, axis.in * sides[i], axis.out};
    }
    if (!to_batch) SwapSides(axes), std::swap(in, out);
    StridedCopy(call.queue(), in, out, axes, space.element_bytes);
  });
}

void SpaceToDepth(Call& call) { CopyToOutput(call, SpaceToDepthAxes(call, call.input(0))); }

void ImagePatches(Call& call) {
  if (call.string_attribute("padding") != "VALID") {
    return CutWindows(call, {{Role::kImages}, Role::kResults});
  }
  const Tensor in = call.input(0);
  const Shape size = call.integers_attribute("ksizes"), step = call.integers_attribute("strides");
  const Shape rate = call.integers_attribute("rates"), &out = call.output_shape(), s = in.strides();
  const Shape strides = {s[0],           s[1] * step[1], s[2] * step[2],
                         s[1] * rate[1], s[2] * rate[2], s[3]};
  CopyToOutput(call, DenseOutput({out[0], out[1], out[2], size[1], size[2], in.shape[3]}, strides,
                                 in.element_bytes));
}

void DepthToSpace(Call& call) {
  Axes axes = SpaceToDepthAxes(call, call.input(0).View(0, call.output_shape()));
  SwapSides(axes);
  CopyToOutput(call, axes);
}

void SpaceToBatch(Call& call) { MoveBlocks(call, call.input(0), call.AllocateOutput(), true); }

void BatchToSpace(Call& call) { MoveBlocks(call, call.AllocateOutput(), call.input(0), false); }

// The stock kernel is right at any size, but spends tens of instructions on each element's
// coordinates. It keeps the forms that our kernel lacks.
bool PatchesPass(const Inputs& inputs) {
  return inputs.padding != "VALID" && !inputs.has_long_axis(0);
}

}  // namespace

void AddBlocksRules(RuleTable& table) {
  table.For("SpaceToDepth").Plan("strided copy", SpaceToDepth);
  table.For("DepthToSpace").Plan("strided copy", DepthToSpace);
  table.For("SpaceToBatch SpaceToBatchND").Plan("strided copy", SpaceToBatch);
  table.For("BatchToSpace BatchToSpaceND").Plan("strided copy", BatchToSpace);
  table.For("ExtractImagePatches").Plan("strided copy", ImagePatches).PassIf(PatchesPass);
  table.For("ExtractVolumePatches")
      .Plan("halo", With(CutWindows, WindowedOp{{Role::kImages}, Role::kResults}));
}

}  // namespace tf_int64::plans
