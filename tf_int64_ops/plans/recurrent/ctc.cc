// The CTC loss takes some samples at a time: TensorFlow gives cuDNN at most 4 GiB of workspace.

#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace ctc {
enum Input { kLogits, kLabelsIndices, kLabelsValues, kLengths };
enum Output { kLoss, kGradient };
enum { kSteps, kBatch, kClasses };
// What cuDNN takes. With more than 255 labels it has no deterministic method.
constexpr int64_t kMostSteps = 65535, kMostLabels = 2047, kWorkspaceFloats = int64_t{1} << 30;
}  // namespace ctc

bool HasCtcRanks(const CallSizes& call) {
  using namespace ctc;
  return call.rank(kLogits) == 3 && call.rank(kLabelsIndices) == 2 &&
         call.dim(kLabelsIndices, 1) == 2;
}

// cuDNN's, in floats, for each sample of a batch whose longest has so many labels.
double CtcWorkspace(const CallSizes& call, double labels) {
  using namespace ctc;
  return call.dim(kLogits, kSteps) * (call.dim(kLogits, kClasses) + 4 * labels + 2) + 3 * labels +
         5;
}

// The kernel also counts the labels of each sample without a look at that sample's number.
bool CtcMayFail(const CallSizes& call) {
  using namespace ctc;
  if (!HasCtcRanks(call)) return false;
  const int64_t batch = call.dim(kLogits, kBatch);
  int64_t last = 0;
  for (int64_t i = 0; i < call.size(kLabelsIndices); i += 2) {
    const int64_t sample = call.integer(kLabelsIndices, i);
    if (sample < 0 || sample >= batch) return true;
    last = std::max(last, call.integer(kLabelsIndices, i + 1));
  }
  return last >= kMostLabels || call.dim(kLogits, kSteps) > kMostSteps ||
         batch * CtcWorkspace(call, last + 1) > call.limit() / 2;
}

void CtcLoss(Call& call) {
  using namespace ctc;
  if (!HasCtcRanks(call) || !call.size(kLogits)) throw Declined();
  const int64_t batch = call.dim(kLogits, kBatch);
  const Shape indices = call.integers(kLabelsIndices), values = call.integers(kLabelsValues),
              lengths = call.integers(kLengths);
  // The kernel takes the values in their order, and of the indices only each sample's count.
  Shape starts(batch + 1);
  for (size_t i = 0; i < indices.size(); i += 2) {
    if (indices[i] < 0 || indices[i] >= batch)
      throw InvalidArgument("a label's sample is not in the batch");
    ++starts[indices[i] + 1];
  }
  const int64_t longest = *std::max_element(starts.begin(), starts.end());
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const double workspace = CtcWorkspace(call, longest);
  if (longest > kMostLabels || call.dim(kLogits, kSteps) > kMostSteps ||
      workspace > kWorkspaceFloats) {
    throw TooLarge(
        "cuDNN takes samples of at most 65,535 steps, 2,047 labels and 4 GiB of workspace. Give "
        "tf.nn.ctc_loss dense labels, with which it does not use cuDNN.");
  }
  Cut cut(call);
  cut.In(kLogits, ".n.")
      .Out(call.AllocateOutput(kLoss), "n")
      .Out(call.AllocateOutput(kGradient), ".n.");
  cut.Hidden({batch, 2 * int64_t(workspace)}, "n.").Run([&](Piece& piece) {
    const int64_t first = piece.origin('n'), end = first + piece.size('n');
    HostArray own{{starts[end] - starts[first], 2}, {}};
    for (int64_t n = first; n < end; ++n) {
      for (int64_t i = 0; i < starts[n + 1] - starts[n]; ++i)
        own.values.insert(own.values.end(), {n - first, i});
    }
    call.RunStock(
        {{kLogits, piece.input(kLogits)},
         {kLabelsIndices, own},
         {kLabelsValues, Shape(values.begin() + starts[first], values.begin() + starts[end])},
         {kLengths, Shape(lengths.begin() + first, lengths.begin() + end)}},
        piece.outputs);
  });
}

// A batch may have no labels, but each of them has two coordinates.
void EmptyCtcLoss(Call& call) {
  using namespace ctc;
  if (!call.size(kLogits)) {
    throw InvalidArgument("the logits have no time steps, samples or classes");
  }
  if (call.rank(kLabelsIndices) != 2 || call.dim(kLabelsIndices, 1) != 2) {
    throw InvalidArgument("the labels must have 2 axes");
  }
  throw Declined();
}

}  // namespace

void AddCtcRules(RuleTable& table) {
  table.For("CTCLossV2")
      .Plan("rows", CtcLoss)
      .Hazard(CtcMayFail)
      .WhenEmpty(EmptyCtcLoss, /*inputs=*/2);
}

}  // namespace tf_int64::plans
