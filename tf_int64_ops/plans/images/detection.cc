// Non-max suppression and box proposals. Their kernel keeps a bit for each pair of boxes, and
// counts the 32-bit words of that mask in an `int`. The CPU needs no mask.
#include <cmath>

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/updates.h"
#include "plans/core/views.h"
#include "plans/reductions/selection.h"

namespace tf_int64::plans {
namespace {

namespace nms {
enum Input { kBoxes, kScores, kMaxOutputSize };
enum Output { kSelectedIndices, kValidOutputs };
}  // namespace nms

// The scores are images with a channel for each anchor.
namespace proposals {
enum Input { kScores, kBboxDeltas, kImageInfo, kAnchors, kNmsThreshold, kPreNmsTopN };
enum Output { kBoxes, kChances };
constexpr int64_t kSides = 4;  // Of a box or an anchor, and so the deltas of each score.
}  // namespace proposals

constexpr int64_t kBitsPerWord = 32;

// n boxes take n * ceil(n / 32) < (n + 32)^2 / 32 words, which must be within the limit.
int64_t MostBoxes(const CallSizes& call) {
  return std::sqrt(1.0 * call.limit() * kBitsPerWord) - kBitsPerWord;
}

bool OverflowsMask(const CallSizes& call) { return call.size(nms::kScores) > MostBoxes(call); }

bool OverflowsMaskOrPads(const CallSizes& call) {
  return OverflowsMask(call) || call.flag("pad_to_max_output_size");
}

// If no score is over the threshold, the GPU leaves its padding unwritten.
void ClearPaddingFirst(Call& call) {
  using namespace nms;
  if (OverflowsMask(call)) throw Declined();
  const Tensor chosen = call.AllocateOutput(kSelectedIndices);
  FillWith(call, chosen, nullptr);
  call.RunStock({}, {chosen, call.AllocateOutput(kValidOutputs)});
}

bool MayProposeTooMany(const CallSizes& call) {
  using namespace proposals;
  if (call.rank(kScores) != 4 || !call.size(kScores)) return false;
  return std::min(call.size(kScores) / call.dim(kScores, nhwc::kBatch),
                  call.integer(kPreNmsTopN, 0)) > MostBoxes(call);
}

// This op has no CPU kernel.
void LimitProposals(Call& call) {
  throw TooLarge("its GPU kernel can suppress among at most " + std::to_string(MostBoxes(call)) +
                 " boxes of an image. Lower pre_nms_topn to that.");
}

// The kernel uses only the best anchors of an image, so it gets those alone, as one pixel's.
void ProposeFromBestAnchors(Call& call, const Tensor& boxes, const Tensor& chances) {
  using namespace proposals;
  // With fewer, top-k would not use the sort that this kernel does, and so place NaN otherwise.
  constexpr int64_t kLeastSorted = 100;
  const int64_t batch = boxes.shape[0], anchors = call.size(kScores) / batch;
  if (call.rank(kAnchors) != 3 || call.size(kAnchors) != anchors * kSides) {
    throw InvalidArgument("each score of an image must have an anchor");
  }
  const int64_t best = std::min(anchors, std::max(call.integer(kPreNmsTopN, 0), kLeastSorted));
  const Tensor scores = call.Temporary(Type::kFloat32, {best});
  const Tensor places = call.Temporary(Type::kInt64, {best});
  const auto of_best = [&](int input, int64_t image, const Shape& shape) {
    const Shape all = {anchors, kSides};
    return RowsAt(call, call.input(input).View(image * Product(all), all), places).View(0, shape);
  };
  const auto of_image = [](const Tensor& all, int64_t image) {
    Shape shape = all.shape;
    shape[0] = 1;
    return all.View(image * Product(shape), shape);
  };
  const int64_t numbers = best * kSides;
  for (int64_t image = 0; image < batch; ++image) {
    TopOfLongRow(call, of_image(call.input(kScores), image).Flat(), scores, places);
    call.RunStock({{kScores, scores.View(0, {1, 1, 1, best})},
                   {kBboxDeltas, of_best(kBboxDeltas, image, {1, 1, 1, numbers})},
                   {kImageInfo, of_image(call.input(kImageInfo), image)},
                   {kAnchors, of_best(kAnchors, 0, {1, 1, numbers})}},
                  {of_image(boxes, image), of_image(chances, image)});
  }
}

// Each image is by itself. The kernel sorts the scores with their positions.
void ProposeBoxes(Call& call) {
  using namespace proposals;
  constexpr int64_t kSpread = 2;
  if (call.rank(kScores) != 4 || call.rank(kBboxDeltas) != 4 || call.rank(kImageInfo) != 2) {
    throw InvalidArgument("the scores and deltas must have 4 axes, and the images' sizes 2");
  }
  const int64_t batch = call.dim(kScores, nhwc::kBatch),
                kept = call.integer_attribute("post_nms_topn");
  if (call.size(kBboxDeltas) != kSides * call.size(kScores) ||
      call.dim(kBboxDeltas, nhwc::kBatch) != batch || call.dim(kImageInfo, nhwc::kBatch) != batch) {
    throw InvalidArgument("each image must have a size, and each score four deltas");
  }
  call.SetOutputShape(kBoxes, {batch, kept, kSides});
  call.SetOutputShape(kChances, {batch, kept});
  const Tensor boxes = call.AllocateOutput(kBoxes), chances = call.AllocateOutput(kChances);
  if (batch && call.size(kBboxDeltas) / batch > call.limit()) {
    return ProposeFromBestAnchors(call, boxes, chances);
  }
  Cut cut(call, kSpread);
  cut.In(kScores, "n...").In(kBboxDeltas, "n...").In(kImageInfo, "n.");
  cut.Out(boxes, "n..").Out(chances, "n.").Run();
}

// The kernel divides by the number of anchors, and reads its other inputs without a check.
void EmptyProposals(Call& call) {
  using namespace proposals;
  if (call.rank(kScores) == 4 && !call.dim(kScores, nhwc::kBatch) &&
      call.dim(kScores, nhwc::kChannels)) {
    throw Declined();
  }
  throw InvalidArgument("an image has no scores, deltas, size or anchors");
}

void EmptySuppression(Call& call) {
  using namespace nms;
  Zeros(call, kSelectedIndices,
        {call.flag("pad_to_max_output_size") ? call.integers(kMaxOutputSize).at(0) : 0});
  Zeros(call, kValidOutputs, call.output_shape(kValidOutputs));
}

}  // namespace

void AddDetectionRules(RuleTable& table) {
  table.For("NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4")
      .Plan("host", OnHostAtAnySize);
  table.For("NonMaxSuppressionV2 NonMaxSuppressionV3").Hazard(OverflowsMask);
  table.For("NonMaxSuppressionV4")
      .Hazard(OverflowsMaskOrPads, ClearPaddingFirst)
      .WhenEmpty(EmptySuppression);
  table.For("GenerateBoundingBoxProposals")
      .Plan("rows", ProposeBoxes)
      .Hazard(MayProposeTooMany, LimitProposals)
      .WhenEmpty(EmptyProposals, /*inputs=*/4);
}

}  // namespace tf_int64::plans
