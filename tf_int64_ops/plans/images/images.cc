// Image ops that treat each sample, and each channel or pixel, by itself.

#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

void EachColor(Call& call) { Rows(call).In(0, PerRow::kVector).Out(PerRow::kVector).Run(); }

void AdjustContrast(Call& call) {
  const Tensor in = call.input(0), out = call.AllocateOutput();
  const Shape& sizes = in.shape;
  const size_t height = sizes.size() - 3;  // Any number of batch axes come before it.
  const Shape shape = {Product(sizes, 0, height), sizes[height], sizes[height + 1], sizes.back()};
  Cut(call).In(0, in.View(0, shape), "n..c").Out(out.View(0, shape), "n..c").Run();
}

void TransformImages(Call& call) {
  enum { kImages, kTransforms };
  Cut(call).In(kImages, "n..c").In(kTransforms, "n.").Out(call.AllocateOutput(), "n..c").Run();
}

// In the next three, b labels the boxes. A box may name any image, so the batch stays whole.
void Crop(Call& call) {
  enum { kImage, kBoxes, kBoxIndices };
  Cut cut(call);
  cut.In(kImage, "...c").In(kBoxes, "b.").In(kBoxIndices, "b");
  cut.Out(call.AllocateOutput(), "b..c").Run();
}

void CropImageGradient(Call& call) {
  enum { kGrads, kBoxes, kBoxIndices, kImageSize };
  Cut cut(call);
  cut.In(kGrads, "b..c").In(kBoxes, "b.").In(kBoxIndices, "b");
  cut.Out(call.AllocateOutput(), "...c").Run([&](Piece& piece) {
    piece.inputs.emplace_back(kImageSize, piece.outputs[0].shape);
    call.RunStock(piece.inputs, piece.outputs);
  });
}

void CropBoxesGradient(Call& call) {
  enum { kGrads, kImage, kBoxes, kBoxIndices };
  Cut cut(call);
  cut.In(kGrads, "b..c").In(kImage, "...c").In(kBoxes, "b.").In(kBoxIndices, "b");
  cut.Out(call.AllocateOutput(), "b.").Run();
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
