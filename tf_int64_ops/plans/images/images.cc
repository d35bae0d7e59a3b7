// Image ops that treat each sample, and each channel or pixel, by itself.

#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

void EachColor(Call& call) { Rows(call).In(0, PerRow::kVector).Out(PerRow::kVector).Run(); }

void AdjustContrast(Call& call) {
  const Tensor in = call.input(0), out = call.AllocateOutput();
  const Shape& s = in.shape;
  const Shape shape = {Product(s, 0, s.size() - 3), s.end()[-3], s.end()[-2], s.back()};
  Cut(call).In(0, in.View(0, shape), "n..c").Out(out.View(0, shape), "n..c").Run();
}

void TransformImages(Call& call) {
  Cut(call).In(0, "n..c").In(1, "n.").Out(call.AllocateOutput(), "n..c").Run();
}

// A box may name any image, so the batch of images stays whole.
void Crop(Call& call) {
  Cut(call).In(0, "...c").In(1, "b.").In(2, "b").Out(call.AllocateOutput(), "b..c").Run();
}

void CropImageGradient(Call& call) {
  Cut cut(call);
  cut.In(0, "b..c")
      .In(1, "b.")
      .In(2, "b")
      .Out(call.AllocateOutput(), "...c")
      .Run([&](Piece& piece) {
        piece.inputs.emplace_back(3, piece.outputs[0].shape);
        call.RunStock(piece.inputs, piece.outputs);
      });
}

void CropBoxesGradient(Call& call) {
  Cut cut(call);
  cut.In(0, "b..c").In(1, "...c").In(2, "b.").In(3, "b").Out(call.AllocateOutput(), "b.").Run();
}

}  // namespace

void AddImagesRules(RuleTable& table) {
  table.For("AdjustHue AdjustSaturation HSVToRGB RGBToHSV").Plan("rows", EachColor);
  table.For("AdjustContrastv2").Plan("rows", AdjustContrast);
  table.For("ImageProjectiveTransformV2 ImageProjectiveTransformV3").Plan("rows", TransformImages);
  table.For("CropAndResize").Plan("rows", Crop);
  table.For("CropAndResizeGradImage").Plan("rows", CropImageGradient);
  table.For("CropAndResizeGradBoxes").Plan("accumulate", CropBoxesGradient);
}

}  // namespace tf_int64::plans
