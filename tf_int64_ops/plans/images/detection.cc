// Non-max suppression and box proposals. Their kernel keeps a bit for each pair of boxes, and
// counts the 32-bit words of that mask in an `int`. The CPU needs no mask.
#include <cmath>

#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

namespace nms {
enum Input { kBoxes, kScores, kMaxOutputSize };
enum Output { kSelectedIndices, kValidOutputs };
}  // namespace nms

// The scores are images with a channel for each anchor.
namespace proposals {
enum Input { kScores, kBboxDeltas, kImageInfo, kAnchors, kNmsThreshold, kPreNmsTopN };
}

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

// Each image is by itself. The kernel sorts the scores with their positions.
void ProposeBoxes(Call& call) {
  using namespace proposals;
  enum { kBoxes, kChances };
  constexpr int64_t kSpread = 2;
  if (call.rank(kScores) != 4 || call.rank(kBboxDeltas) != 4 || call.rank(kImageInfo) != 2) {
    throw InvalidArgument("the scores and deltas must have 4 axes, and the images' sizes 2");
  }
  const int64_t batch = call.dim(kScores, nhwc::kBatch),
                kept = call.integer_attribute("post_nms_topn");
  if (call.size(kBboxDeltas) != 4 * call.size(kScores) ||
      call.dim(kBboxDeltas, nhwc::kBatch) != batch || call.dim(kImageInfo, nhwc::kBatch) != batch) {
    throw InvalidArgument("each image must have a size, and each score four deltas");
  }
  call.SetOutputShape(kBoxes, {batch, kept, 4});
  call.SetOutputShape(kChances, {batch, kept});
  Cut cut(call, kSpread);
  cut.In(kScores, "n...").In(kBboxDeltas, "n...").In(kImageInfo, "n.");
  cut.Out(call.AllocateOutput(kBoxes), "n..").Out(call.AllocateOutput(kChances), "n.").Run();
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
