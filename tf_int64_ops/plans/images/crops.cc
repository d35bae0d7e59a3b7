// Crops and their gradients. The stock kernel takes some boxes (b), channels or images at a time.

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/updates.h"
#include "plans/core/views.h"
#include "plans/images/large_crops.h"

namespace tf_int64::plans {
namespace {

// Whether one channel of one image or of one crop is large.
bool HasLargePlane(const Call& call, const Shape& images, const Shape& crops) {
  if (images.size() != 4 || crops.size() != 4) return false;
  const auto pixels = [](const Shape& shape) {
    return Product(shape, nhwc::kHeight, nhwc::kChannels);
  };
  return std::max(pixels(images), pixels(crops)) > call.limit();
}

// A box may name any image. So a crop takes the whole batch of images, unless a channel of that is
// large. It then takes some images at a time, with their own boxes.
class BoxesOfImages {
 public:
  // `indices` is the input that has each box's image.
  static void ForEach(Call& call, const Shape& images, int indices,
                      const std::function<void(const BoxesOfImages&)>& visit) {
    const int64_t batch = images[nhwc::kBatch];
    const Tensor given = call.input(indices);
    if (Product(images, 0, nhwc::kChannels) <= call.limit())
      return visit({call, given.size(), 0, batch, given, {}});
    const Shape owners = OwnersOfBoxes(call, given, batch);
    const int64_t image = std::max<int64_t>(Product(images, 1), 1);
    ForEachBox({batch}, DivideUp(call.queue().piece() / 2 + 1, image), [&](const Box& some) {
      Shape numbers;
      std::vector<int32_t> own;
      for (size_t box = 0; box < owners.size(); ++box) {
        if (owners[box] < some.first || owners[box] >= some.first + some.shape[0]) continue;
        numbers.push_back(box);
        own.push_back(owners[box] - some.first);
      }
      visit({call, given.size(), some.first, some.shape[0], Upload(call, Type::kInt32, own),
             Upload(call, Type::kInt64, numbers)});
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
  if (HasLargePlane(call, call.input(kImage).shape, out.shape)) {
    return LargeCrops(call, kBoxes, call.input(kImage), out).Sample();
  }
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
  if (HasLargePlane(call, out.shape, call.input(kGrads).shape)) {
    return LargeCrops(call, kBoxes, out, call.input(kGrads)).SpreadOverImages();
  }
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
  if (HasLargePlane(call, call.input(kImage).shape, call.input(kGrads).shape)) {
    return LargeCrops(call, kBoxes, call.input(kImage), call.input(kGrads)).SumForBoxes(out);
  }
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

void AddCropsRules(RuleTable& table) {
  table.For("CropAndResize").Plan("rows", Crop);
  table.For("CropAndResizeGradImage").Plan("rows", CropImageGradient);
  table.For("CropAndResizeGradBoxes").Plan("accumulate", CropBoxesGradient);
}

}  // namespace tf_int64::plans
