// The CTC loss takes some samples at a time: TensorFlow gives cuDNN at most 4 GiB of workspace.

#include <map>

#include "kernels/indexed.h"
#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace ctc {
enum Input { kLogits, kLabelsIndices, kLabelsValues, kLengths };
enum Output { kLoss, kGradient };
enum { kSteps, kBatch, kClasses };
// What cuDNN takes. TensorFlow tries both of its methods.
constexpr int64_t kMostSteps = 65535, kMostLabels = 2047, kWorkspaceFloats = int64_t{1} << 30;
constexpr int64_t kMostLabelsIfDeterministic = 255, kMostClassesOtherwise = 11776;
}  // namespace ctc

bool HasCtcRanks(const CallSizes& call) {
  using namespace ctc;
  return call.rank(kLogits) == 3 && call.rank(kLabelsIndices) == 2 &&
         call.dim(kLabelsIndices, 1) == 2;
}

// cuDNN's, in floats, for each sample of a batch whose longest has so many labels.
double CtcWorkspace(const CallSizes& call, double classes, double labels) {
  return call.dim(ctc::kLogits, ctc::kSteps) * (classes + 4 * labels + 2) + 3 * labels + 5;
}

bool HasTooManyClasses(const CallSizes& call, int64_t labels) {
  using namespace ctc;
  return labels > kMostLabelsIfDeterministic && call.dim(kLogits, kClasses) > kMostClassesOtherwise;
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
         HasTooManyClasses(call, last + 1) ||
         batch * CtcWorkspace(call, call.dim(kLogits, kClasses), last + 1) > call.limit() / 2;
}

// Some of the batch, in the form that the kernel takes.
struct CtcSamples {
  Tensor logits;
  Shape counts, labels, lengths;

  Tensors Run(Call& call, const Tensors& outs) const {
    using namespace ctc;
    HostArray indices{{static_cast<int64_t>(labels.size()), 2}, {}};
    for (int64_t n = 0; n < logits.shape[kBatch]; ++n) {
      for (int64_t i = 0; i < counts[n]; ++i) indices.values.insert(indices.values.end(), {n, i});
    }
    return call.RunStock({{kLogits, logits},
                          {kLabelsIndices, indices},
                          {kLabelsValues, labels},
                          {kLengths, lengths}},
                         outs);
  }
};

// Gives each sample `kept` classes of its own: the blank, its labels, and any others to make up the
// number. Returns their places in a step's logits, and turns the labels into their new numbers.
Shape KeepClasses(CtcSamples& samples, int64_t kept) {
  const int64_t classes = samples.logits.shape[ctc::kClasses];
  Shape places;
  auto label = samples.labels.begin();
  for (size_t n = 0; n < samples.counts.size(); ++n) {
    std::map<int64_t, int64_t> numbers;
    const auto number_of = [&](int64_t old) {
      const auto [found, is_new] = numbers.emplace(old, numbers.size());
      if (is_new) places.push_back(n * classes + old);
      return found->second;
    };
    number_of(0);
    for (int64_t i = 0; i < samples.counts[n]; ++i, ++label) {
      if (*label < 0 || *label >= classes)
        throw InvalidArgument("a label is not among the classes");
      *label = number_of(*label);
    }
    for (int64_t other = 1; int64_t(numbers.size()) < kept; ++other) number_of(other);
  }
  return places;
}

// The loss depends on the classes that a sample lacks only by their total probability, so cuDNN
// gets them as one. They share its gradient in proportion to their own.
void RunWithFewClasses(Call& call, CtcSamples samples, int64_t kept, const Tensors& outs) {
  using namespace ctc;
  constexpr float kLeastTotal = 1e-30f;  // Its logarithm is finite, and no sum in float32 shows it.
  const Shape shape = samples.logits.shape;
  const int64_t rows = Product(shape, kSteps, kClasses);
  const Tensor places = Upload(call, Type::kInt64, KeepClasses(samples, kept));
  const Lookup lookup{/*batch=*/1, shape[kSteps], places.size(), {Product(shape, kBatch)}};
  const Tensor all = outs[kGradient].View(0, {rows, shape[kClasses]});
  const Tensor own = call.Temporary(Type::kFloat32, {rows, kept});
  Apply(call, "LogSoftmax", {samples.logits.View(0, all.shape)}, all);
  Gather(call.queue(), all, places, lookup, own);
  Apply(call, "Exp", {all}, all);
  Scatter(call.queue(), all, places, lookup, Scalar(call, Type::kFloat32, 0.f), Combine::kAssign);
  const Tensor total = Apply(call, "AddV2",
                             {Apply(call, "Sum", {all, Shape{1}}).View(0, {rows, 1}),
                              Scalar(call, Type::kFloat32, kLeastTotal)});

  const Tensor few = call.Temporary(Type::kFloat32, {rows, kept + 1});
  Write(call, own, few, {0, 0});
  Write(call, Apply(call, "Log", {total}), few, {0, kept});
  samples.logits = few.View(0, {shape[kSteps], shape[kBatch], kept + 1});
  const Tensor gradient = samples.Run(call, {outs[kLoss]})[kGradient].View(0, few.shape);

  const Tensor of_total = Read(call, gradient, {{0, kept}, total.shape});
  Apply(call, "Mul", {all, Apply(call, "RealDiv", {of_total, total})}, all);
  Scatter(call.queue(), all, places, lookup, Read(call, gradient, {{0, 0}, own.shape}),
          Combine::kAssign);
}

void CtcLoss(Call& call) {
  using namespace ctc;
  if (!HasCtcRanks(call) || !call.size(kLogits)) throw Declined();
  const int64_t batch = call.dim(kLogits, kBatch);
  const Shape indices = call.integers(kLabelsIndices), values = call.integers(kLabelsValues),
              lengths = call.integers(kLengths);
  // The kernel takes the values in their order, and of the indices only each sample's count.
  Shape counts(batch), starts(batch + 1);
  for (size_t i = 0; i < indices.size(); i += 2) {
    if (indices[i] < 0 || indices[i] >= batch)
      throw InvalidArgument("a label's sample is not in the batch");
    ++counts[indices[i]];
  }
  const int64_t longest = *std::max_element(counts.begin(), counts.end());
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  const bool has_too_many = HasTooManyClasses(call, longest);
  const double workspace =
      CtcWorkspace(call, has_too_many ? longest + 2 : call.dim(kLogits, kClasses), longest);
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
    CtcSamples samples{piece.input(kLogits),
                       {counts.begin() + first, counts.begin() + end},
                       {values.begin() + starts[first], values.begin() + starts[end]},
                       {lengths.begin() + first, lengths.begin() + end}};
    if (has_too_many) return RunWithFewClasses(call, samples, longest + 1, piece.outputs);
    samples.Run(call, piece.outputs);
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
