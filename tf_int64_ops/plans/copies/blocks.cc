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
  const Shape& sizes = space.shape;
  if (ChannelsComeFirst(call)) {
    using namespace nchw;
    const int64_t vector = has_vectors ? sizes[kWidth + 1] : 1;
    enum { kSample, kChannel, kBlockRow, kRowInBlock, kBlockColumn, kColumnInBlock, kVector };
    return TransposeAxes(
        space.View(0, {sizes[kBatch], sizes[kChannels], sizes[kHeight] / side, side,
                       sizes[kWidth] / side, side, vector}),
        {kSample, kRowInBlock, kColumnInBlock, kChannel, kBlockRow, kBlockColumn, kVector});
  }
  using namespace nhwc;
  enum { kSample, kBlockRow, kRowInBlock, kBlockColumn, kColumnInBlock, kChannel };
  return TransposeAxes(space.View(0, {sizes[kBatch], sizes[kHeight] / side, side,
                                      sizes[kWidth] / side, side, sizes[kChannels]}),
                       {kSample, kBlockRow, kBlockColumn, kRowInBlock, kColumnInBlock, kChannel});
}

// Each position within a block has its own run of samples in `batch`. Along a side with blocks of
// `side`, place p of the run for position w shows place p * side - shift of `space`, where
// shift = margin - w. That is inside for ceil(shift / side) <= p < ceil((size + shift) / side).
// DivideUp is right for these, since shift > -side.
void MoveBlocks(Call& call, const Tensor& space, const Tensor& batch, bool to_batch) {
  constexpr int kBlockShape = 1;  // Only in the ND ops. The paddings or crops come last.
  const Shape sides = call.input_count() == 3 ? call.integers(kBlockShape)
                                              : Shape(2, call.integer_attribute("block_size"));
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
    if (!to_batch) {
      SwapSides(axes);
      std::swap(in, out);
    }
    StridedCopy(call.queue(), in, out, axes, space.element_bytes);
  });
}

void SpaceToDepth(Call& call) { CopyToOutput(call, SpaceToDepthAxes(call, call.input(0))); }

// Without padding, the patches are a walk over [batch, patch row, patch column, row in the patch,
// column in the patch, channels].
void ImagePatches(Call& call) {
  using namespace nhwc;
  if (call.string_attribute("padding") != "VALID") {
    return CutWindows(call, {{Role::kImages}, Role::kResults});
  }
  const Tensor in = call.input(0);
  const Shape size = call.integers_attribute("ksizes"), step = call.integers_attribute("strides");
  const Shape rate = call.integers_attribute("rates");
  const Shape& out = call.output_shape();
  const Shape bytes = in.strides();
  const Shape strides = {bytes[kBatch],
                         bytes[kHeight] * step[kHeight],
                         bytes[kWidth] * step[kWidth],
                         bytes[kHeight] * rate[kHeight],
                         bytes[kWidth] * rate[kWidth],
                         bytes[kChannels]};
  CopyToOutput(call, DenseOutput({out[kBatch], out[kHeight], out[kWidth], size[kHeight],
                                  size[kWidth], in.shape[kChannels]},
                                 strides, in.element_bytes));
}

void DepthToSpace(Call& call) {
  Axes axes = SpaceToDepthAxes(call, call.input(0).View(0, call.output_shape()));
  SwapSides(axes);
  CopyToOutput(call, axes);
}

void SpaceToBatch(Call& call) {
  MoveBlocks(call, call.input(0), call.AllocateOutput(), /*to_batch=*/true);
}

void BatchToSpace(Call& call) {
  MoveBlocks(call, call.AllocateOutput(), call.input(0), /*to_batch=*/false);
}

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
