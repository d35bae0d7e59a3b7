// Image ops that treat each sample, and each channel or pixel, by itself.

#include "kernels/sum.h"
#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

void EachColor(Call& call) { Rows(call).In(0, PerRow::kVector).Out(PerRow::kVector).Run(); }

// The stock kernel finds the means itself, so it can't take a part of a plane.
void ContrastOfLargePlanes(Call& call, const Tensor& in, const Tensor& out) {
  using namespace nhwc;
  constexpr int kMeans = 1, kFactor = 1;
  const Tensor means = call.Temporary(in.dtype, {in.shape[kBatch], 1, 1, in.shape[kChannels]});
  Sum(call.queue(), in, {false, true, true, false}, means,
      1.0 / Product(in.shape, kHeight, kChannels));
  Cut(call, /*spread=*/8)
      .In(0, in, "nhwc")
      .In(kMeans, means, "n..c")
      .Out(out, "nhwc")
      .Run([&](Piece& piece) {
        const Tensor mean = CastTo(call, piece.input(kMeans), Type::kFloat32);
        const Tensor x = Apply(call, "Sub", {CastTo(call, piece.input(0), Type::kFloat32), mean});
        Apply(call, "AddV2", {Apply(call, "Mul", {x, Own{kFactor}}, x), mean}, x);
        CastTo(call, x, out.dtype, piece.outputs[0]);
      });
}

void AdjustContrast(Call& call) {
  const Tensor in = call.input(0), out = call.AllocateOutput();
  const Shape& sizes = in.shape;
  const size_t height = sizes.size() - 3;  // Any number of batch axes come before it.
  const Shape shape = {Product(sizes, 0, height), sizes[height], sizes[height + 1], sizes.back()};
  if (sizes[height] * sizes[height + 1] > call.limit())
    return ContrastOfLargePlanes(call, in.View(0, shape), out.View(0, shape));
  Cut(call).In(0, in.View(0, shape), "n..c").Out(out.View(0, shape), "n..c").Run();
}

namespace transform {
enum Input { kImages, kTransforms, kOutputShape };
}

// The stock kernel is an Eigen generator with 64-bit indices. It runs whole where no piece
// would do.
bool TransformHasLargePlane(const Inputs& inputs) {
  using namespace transform;
  if (inputs[kImages].rank() != 4) return false;
  const double pixels = Product(inputs[kImages].shape, nhwc::kHeight, nhwc::kChannels);
  return std::max(pixels, inputs.products[kOutputShape]) > inputs.limit;
}

void TransformImages(Call& call) {
  using namespace transform;
  Cut(call).In(kImages, "n..c").In(kTransforms, "n.").Out(call.AllocateOutput(), "n..c").Run();
}

}  // namespace

void AddImagesRules(RuleTable& table) {
  table.For("AdjustHue AdjustSaturation HSVToRGB RGBToHSV").Plan("rows", EachColor);
  table.For("AdjustContrastv2").Plan("rows", AdjustContrast);
  table.For("ImageProjectiveTransformV2 ImageProjectiveTransformV3")
      .Plan("rows", TransformImages)
      .PassIf(TransformHasLargePlane);
}

}  // namespace tf_int64::plans
