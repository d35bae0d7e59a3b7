// Detours for non-max suppression. Its kernel keeps a bit for each pair of boxes, and counts the
// 32-bit words of that mask in an `int`.
#include <cmath>

#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

constexpr int64_t kBitsPerWord = 32;

int64_t MostBoxes(const CallSizes& call) {
  return std::sqrt(1.0 * call.limit() * kBitsPerWord) - kBitsPerWord;
}

bool OverflowsMask(const CallSizes& call) { return call.size(1) > MostBoxes(call); }

bool OverflowsMaskOrPads(const CallSizes& call) {
  return OverflowsMask(call) || call.flag("pad_to_max_output_size");
}

// The CPU needs no mask. If no score is over the threshold, the GPU leaves its padding unwritten.
void Suppress(Call& call) {
  if (OverflowsMask(call)) return RunSmallOnHost(call);
  const Tensor chosen = call.AllocateOutput(0);
  FillWith(call, chosen, nullptr);
  call.RunStock({}, {chosen, call.AllocateOutput(1)});
}

// The scores are [images, height, width, anchors].
bool MayProposeTooMany(const CallSizes& call) {
  constexpr int kPreNmsTopN = 5;
  if (call.rank(0) != 4 || !call.size(0)) return false;
  return std::min(call.size(0) / call.dim(0, 0), call.integer(kPreNmsTopN, 0)) > MostBoxes(call);
}

// This op has no CPU kernel.
void LimitProposals(Call& call) {
  throw TooLarge("its GPU kernel can suppress among at most " + std::to_string(MostBoxes(call)) +
                 " boxes of an image. Lower pre_nms_topn to that.");
}

// The kernel divides by the number of anchors, and reads its other inputs without a check.
void EmptyProposals(Call& call) {
  if (call.rank(0) == 4 && !call.dim(0, 0) && call.dim(0, 3)) throw Declined();
  throw InvalidArgument("an image has no scores, deltas, size or anchors");
}

void EmptySuppression(Call& call) {
  Zeros(call, 0, {call.flag("pad_to_max_output_size") ? call.integers(2).at(0) : 0});
  Zeros(call, 1, call.output_shape(1));
}

}  // namespace

void AddDetectionRules(RuleTable& table) {
  table.For("NonMaxSuppressionV2 NonMaxSuppressionV3").Hazard(OverflowsMask, Suppress);
  table.For("NonMaxSuppressionV4")
      .Hazard(OverflowsMaskOrPads, Suppress)
      .WhenEmpty(EmptySuppression);
  table.For("GenerateBoundingBoxProposals")
      .Hazard(MayProposeTooMany, LimitProposals)
      .WhenEmpty(EmptyProposals, /*inputs=*/4);
}

}  // namespace tf_int64::plans
