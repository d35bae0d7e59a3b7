// cuDNN's CTC loss of logits [step, sample, class], in which class 0 is the blank.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cudnn_common.h"
#include "machine.h"
#include "memory.h"

using namespace sim;

struct cudnnCTCLossStruct {};

namespace {

double LogSum(double a, double b) {
  const double most = std::max(a, b);
  return most == -INFINITY ? most : most + std::log1p(std::exp(std::min(a, b) - most));
}

// The host's arguments.
struct Utterances {
  Utterances(const Images& logits, const int* all_labels, const int* counts, const int* lengths)
      : steps(logits.batch),
        batch(logits.channels),
        classes(logits.pixels()),
        lengths(lengths, lengths + batch),
        starts(batch + 1) {
    std::partial_sum(counts, counts + batch, starts.begin() + 1);
    labels.assign(all_labels, all_labels + starts.back());
    longest = *std::max_element(counts, counts + batch);
  }

  // Both as NVIDIA's library answers.
  void Check(cudnnCTCLossAlgo_t algorithm) const {
    const bool is_deterministic = algorithm == CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
    Require(longest < (is_deterministic ? 256 : 2048), Refusal::kNotSupported, "too many labels");
    Require(steps <= kMaxGridSide, Refusal::kNotSupported, "more than 65,535 steps");
    Require(classes > 1, Refusal::kBadParameter, "no class but the blank");
    Require(is_deterministic || classes <= 11776, Refusal::kNotSupported, "too many classes");
    Require(*std::max_element(lengths.begin(), lengths.end()) <= steps, Refusal::kBadParameter,
            "a sequence is longer than the logits");
  }
  size_t workspace() const {
    return sizeof(float) * batch * (steps * (classes + 4 * longest + 2) + 3 * longest + 5);
  }

  int64_t steps, batch, classes, longest;
  std::vector<int> lengths, labels;
  std::vector<int64_t> starts;
};

// For each step and each place in `path`, the log-probability of all ways from the first step to
// there. `logs(step, class)` is that of one class.
template <class Logs>
std::vector<double> Ways(const std::vector<int>& path, int64_t steps, const Logs& logs) {
  const int64_t width = path.size();
  std::vector<double> ways(steps * width);
  for (int64_t t = 0; t < steps; ++t) {
    for (int64_t s = 0; s < width; ++s) {
      double before = s < 2 ? 0 : -INFINITY;
      if (t) {
        const double* last = &ways[(t - 1) * width + s];
        before = s ? LogSum(last[0], last[-1]) : last[0];
        if (s > 1 && path[s] != path[s - 2]) before = LogSum(before, last[-2]);
      }
      ways[t * width + s] = before + logs(t, path[s]);
    }
  }
  return ways;
}

// Returns the loss. One whose labels don't fit its steps is 0, with no gradient.
float LossOf(const Utterances& all, int64_t sample, const float* logits, float* gradients) {
  const int64_t steps = all.lengths[sample], classes = all.classes;
  const auto row = [&](int64_t t) { return (t * all.batch + sample) * classes; };
  std::vector<int> path = {0};
  for (int64_t i = all.starts[sample]; i < all.starts[sample + 1]; ++i) {
    path.insert(path.end(), {all.labels[i], 0});
  }
  const int64_t width = path.size();
  std::vector<double> log_totals(steps);
  for (int64_t t = 0; t < steps; ++t) {
    const float *x = logits + row(t), most = *std::max_element(x, x + classes);
    double total = 0;
    for (int64_t c = 0; c < classes; ++c) total += std::exp(x[c] - most);
    log_totals[t] = most + std::log(total);
  }
  const auto logs = [&](int64_t t, int c) { return logits[row(t) + c] - log_totals[t]; };
  const std::vector<double> from_start = Ways(path, steps, logs);
  const std::vector<double> from_end =
      Ways({path.rbegin(), path.rend()}, steps,
           [&](int64_t t, int c) { return logs(steps - 1 - t, c); });
  double whole = steps ? from_start.back() : -INFINITY;
  if (steps && width > 1) whole = LogSum(whole, from_start.end()[-2]);
  std::vector<float> gradient(classes);
  for (int64_t t = 0; t < all.steps; ++t) {
    const bool is_used = t < steps && whole != -INFINITY;
    for (int64_t c = 0; c < classes; ++c) gradient[c] = is_used ? std::exp(float(logs(t, c))) : 0;
    for (int64_t s = 0; is_used && s < width; ++s) {
      const double through = from_start[t * width + s] + from_end.rbegin()[t * width + s];
      gradient[path[s]] -= std::exp(through - logs(t, path[s]) - whole);
    }
    CopyBytes(gradients + row(t), gradient.data(), classes * sizeof(float));
  }
  return whole == -INFINITY ? 0 : -whole;
}

}  // namespace

SIM_DESCRIPTOR(CTCLoss)

SIM_API cudnnStatus_t cudnnSetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t, cudnnDataType_t type,
                                                  cudnnLossNormalizationMode_t normalization,
                                                  cudnnNanPropagation_t nans) {
  if (type != CUDNN_DATA_FLOAT || normalization != CUDNN_LOSS_NORMALIZATION_SOFTMAX ||
      nans != CUDNN_NOT_PROPAGATE_NAN) {
    Unsupported("a CTC loss other than TensorFlow's");
  }
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t, cudnnTensorDescriptor_t layout,
                                                   cudnnTensorDescriptor_t, const int* labels,
                                                   const int* counts, const int* lengths,
                                                   cudnnCTCLossAlgo_t algorithm,
                                                   cudnnCTCLossDescriptor_t, size_t* bytes) {
  return DnnStatus(__func__, [&] {
    const Utterances all(layout->layout, labels, counts, lengths);
    all.Check(algorithm);
    *bytes = all.workspace();
  });
}

SIM_API cudnnStatus_t cudnnCTCLoss(cudnnHandle_t handle, cudnnTensorDescriptor_t layout,
                                   const void* logits, const int* labels, const int* counts,
                                   const int* lengths, void* losses, cudnnTensorDescriptor_t,
                                   void* gradients, cudnnCTCLossAlgo_t algorithm,
                                   cudnnCTCLossDescriptor_t, void* workspace, size_t bytes) {
  const Utterances all(layout->layout, labels, counts, lengths);
  RecordStep("ctc", {{"dims", std::array{all.steps, all.batch, all.classes}},
                     {"labels", all.longest},
                     {"deterministic", algorithm == CUDNN_CTC_LOSS_ALGO_DETERMINISTIC}});
  const auto check = [&] { all.Check(algorithm); };
  return RunDnnCall(__func__, handle, check, [=] {
    const int64_t size = all.steps * all.batch * all.classes;
    const auto is_class = [&](int label) { return 0 <= label && label < all.classes; };
    Require(std::all_of(all.labels.begin(), all.labels.end(), is_class), Refusal::kBadParameter,
            "a label is no class");
    RequireMapped(logits, Format::kF32, size, "the logits");
    RequireMapped(gradients, Format::kF32, size, "the gradients");
    RequireMapped(losses, Format::kF32, all.batch, "the losses");
    RequireScratch(workspace, bytes, all.workspace(), "the workspace");
    ShareSamples(all.batch, [&](int, int64_t first, int64_t end) {
      for (int64_t n = first; n < end; ++n) {
        const float loss =
            LossOf(all, n, static_cast<const float*>(logits), static_cast<float*>(gradients));
        WriteNumbers(losses, Format::kF32, n, 1, &loss);
      }
    });
  });
}
