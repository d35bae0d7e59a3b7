// Image ops that treat each sample, and each channel or pixel, by itself.

#include "kernels/sum.h"
#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"
#include "plans/core/updates.h"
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

void TransformImages(Call& call) {
  enum { kImages, kTransforms };
  Cut(call).In(kImages, "n..c").In(kTransforms, "n.").Out(call.AllocateOutput(), "n..c").Run();
}

// A box may name any image. So a crop takes the whole batch of images, unless a channel of that is
// large. It then takes some images at a time, with their own boxes. b labels the boxes.
class BoxesOfImages {
 public:
  // `indices` is the input that has each box's image.
  static void ForEach(Call& call, const Shape& images, int indices,
                      const std::function<void(const BoxesOfImages&)>& visit) {
    const int64_t batch = images[nhwc::kBatch];
    const Tensor given = call.input(indices);
    if (Product(images, 0, nhwc::kChannels) <= call.limit())
      return visit({call, given.size(), 0, batch, given, {}});
    if (images[nhwc::kHeight] * images[nhwc::kWidth] > kSafeLimit) throw Declined();
    const Shape owners = DownloadIntegers(call, given);
    if (std::any_of(owners.begin(), owners.end(),
                    [&](int64_t at) { return at < 0 || at >= batch; })) {
      throw InvalidArgument("box_index has values outside [0, batch_size)");
    }
    ForEachBox({batch}, DivideUp(call.queue().piece() / 2 + 1, Product(images, 1)),
               [&](const Box& some) {
                 Shape numbers;
                 std::vector<int32_t> own;
                 for (size_t box = 0; box < owners.size(); ++box) {
                   if (owners[box] < some.first || owners[box] >= some.first + some.shape[0])
                     continue;
                   numbers.push_back(box);
                   own.push_back(owners[box] - some.first);
                 }
                 visit({call, given.size(), some.first, some.shape[0],
                        Upload(call, Type::kInt32, own), Upload(call, Type::kInt64, numbers)});
               });
  }

  Tensor Images(const Tensor& all) const {
    Shape shape = all.shape;
    shape[0] = count;
    return all.View(first * Product(shape, 1), shape);
  }

  // For a tensor with a row for each box: these boxes' rows, room for them, and their way back.
  Tensor Read(const Tensor& all) const {
    if (all.rank() < 2 || all.shape[0] != boxes)
      throw InvalidArgument("an input has no row for each box");
    const Tensor rows = Room(all);
    if (numbers) Gather(call.queue(), all, *numbers, RowsOf(all, numbers->size()), rows);
    return rows;
  }
  Tensor Room(Tensor all) const {
    all.shape[0] = indices.size();
    return numbers ? TemporaryLike(call, all) : all;
  }
  void Write(const Tensor& rows, const Tensor& all) const {
    if (numbers)
      Scatter(call.queue(), all, *numbers, RowsOf(all, numbers->size()), rows, Combine::kAssign);
  }

  Call& call;
  int64_t boxes, first, count;
  Tensor indices;                 // Of each box's image among these.
  std::optional<Tensor> numbers;  // Of the boxes, unless they are all.
};

void Crop(Call& call) {
  enum { kImage, kBoxes, kBoxIndices };
  const Tensor out = call.AllocateOutput();
  BoxesOfImages::ForEach(call, call.input(kImage).shape, kBoxIndices,
                         [&](const BoxesOfImages& some) {
                           const Tensor crops = some.Room(out);
                           Cut cut(call);
                           cut.In(kImage, some.Images(call.input(kImage)), "...c")
                               .In(kBoxes, some.Read(call.input(kBoxes)), "b.");
                           cut.In(kBoxIndices, some.indices, "b").Out(crops, "b..c").Run();
                           some.Write(crops, out);
                         });
}

void CropImageGradient(Call& call) {
  enum { kGrads, kBoxes, kBoxIndices, kImageSize };
  const Tensor out = call.AllocateOutput();
  BoxesOfImages::ForEach(call, out.shape, kBoxIndices, [&](const BoxesOfImages& some) {
    if (!some.indices.size()) return FillWith(call, some.Images(out), nullptr);
    Cut cut(call);
    cut.In(kGrads, some.Read(call.input(kGrads)), "b..c")
        .In(kBoxes, some.Read(call.input(kBoxes)), "b.");
    cut.In(kBoxIndices, some.indices, "b").Out(some.Images(out), "...c").Run([&](Piece& piece) {
      piece.inputs.emplace_back(kImageSize, piece.outputs[0].shape);
      call.RunStock(piece.inputs, piece.outputs);
    });
  });
}

void CropBoxesGradient(Call& call) {
  enum { kGrads, kImage, kBoxes, kBoxIndices };
  const Tensor out = call.AllocateOutput();
  BoxesOfImages::ForEach(call, call.input(kImage).shape, kBoxIndices,
                         [&](const BoxesOfImages& some) {
                           const Tensor rows = some.Room(out);
                           Cut cut(call);
                           cut.In(kGrads, some.Read(call.input(kGrads)), "b..c")
                               .In(kImage, some.Images(call.input(kImage)), "...c");
                           cut.In(kBoxes, some.Read(call.input(kBoxes)), "b.")
                               .In(kBoxIndices, some.indices, "b")
                               .Out(rows, "b.")
                               .Run();
                           some.Write(rows, out);
                         });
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
