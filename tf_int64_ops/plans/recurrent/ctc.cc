// The CTC loss. A large call is refused.

#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// A batch may have no labels, but each of them has two coordinates.
void EmptyCtcLoss(Call& call) {
  enum { kLogits, kLabelsIndices };
  if (!call.size(kLogits)) {
    throw InvalidArgument("the logits have no time steps, samples or classes");
  }
  if (call.rank(kLabelsIndices) != 2 || call.dim(kLabelsIndices, 1) != 2) {
    throw InvalidArgument("the labels must have 2 axes");
  }
  throw Declined();
}

}  // namespace

void AddCtcRules(RuleTable& table) { table.For("CTCLossV2").WhenEmpty(EmptyCtcLoss, /*inputs=*/2); }

}  // namespace tf_int64::plans
