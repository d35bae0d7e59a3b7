// Batch normalization with the statistics of the whole batch, run by our kernels. The host does the
// arithmetic for each channel, in float64.
#include <cmath>

#include "kernels/channels.h"
#include "kernels/sum.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

using Floats = std::vector<float>;

// The most samples that cuDNN takes.
constexpr int64_t kMaxTrainingBatch = 880801, kMaxInferenceBatch = 65535;
// Training first reads one in this many of each channel's values, to estimate the mean.
constexpr int64_t kValuesPerSampledValue = 64;

namespace forward {
enum Input { kX, kScale, kOffset, kMovingMean, kMovingVariance, kSideInput };
// As with cuDNN, training saves the batch's mean and its inverse deviation for the gradient.
// Inference saves the moving mean and variance.
enum Output { kY, kNewMean, kNewVariance, kSavedMean, kSavedSpread, kReserve };
}  // namespace forward

namespace backward {
enum Input { kGradient, kX, kScale, kSavedMean, kSavedSpread, kReserve, kOffset, kY };
enum Output { kOfX, kOfScale, kOfOffset, kUnusedMean, kUnusedVariance, kOfSideInput };
}  // namespace backward

Floats DownloadChannels(Call& call, int input, int64_t count) {
  if (call.input(input).shape != Shape{count}) {
    throw InvalidArgument("input " + std::to_string(input) + " must have a value for each channel");
  }
  return Download<float>(call, call.input(input));
}

Tensor UploadChannels(Call& call, const Floats& values) {
  return Upload(call, Type::kFloat32, values);
}

void SetChannelsOutput(Call& call, int output, const Floats& values) {
  call.SetOutputShape(output, {static_cast<int64_t>(values.size())});
  call.queue().Upload(call.AllocateOutput(output).data, values.data(),
                      sizeof(float) * values.size());
}

// As [outer, channels, inner]. All of a call's images have one shape.
Tensor ImagesIn(const Call& call, int input) {
  if (call.input(input).shape != call.input(0).shape) {
    throw InvalidArgument("the images' shapes differ");
  }
  if (!call.size(input)) throw Declined();
  Shape shape = AroundChannels(call);
  shape.resize(3, 1);
  return call.input(input).View(0, shape);
}

bool Rectifies(const Call& call) {
  if (!call.has_attribute("activation_mode")) return false;
  const std::string mode = call.string_attribute("activation_mode");
  if (mode != "Relu" && mode != "Identity") throw Declined();
  return mode == "Relu";
}

// The two rows of ChannelSums.
std::pair<Floats, Floats> SumsOf(Call& call, const ChannelInputs& in) {
  const int64_t channels = in.x.shape[around::kAlong];
  const Tensor sums = call.Temporary(Type::kFloat32, {2, channels});
  ChannelSums(call.queue(), in, sums);
  const Floats both = Download<float>(call, sums);
  return {{both.begin(), both.begin() + channels}, {both.begin() + channels, both.end()}};
}

// A channel has n values x, and a centre near their mean. With d = x - centre:
//
//   drift = sum(d) / n,  mean = centre + drift,  variance = sum(d^2) / n - drift^2
struct Statistics {
  Floats centre;
  Tensor centre_on_device;
  std::vector<double> drift, variance;

  // The variance then loses more than one bit to its subtraction, and another centre would help.
  bool IsOffCentre() const {
    for (size_t c = 0; c < centre.size(); ++c) {
      if (drift[c] * drift[c] > variance[c] && float(centre[c] + drift[c]) != centre[c])
        return true;
    }
    return false;
  }
};

Statistics StatisticsAround(Call& call, const Tensor& x, const Floats& centre,
                            const Tensor& on_device) {
  ChannelInputs in{x};
  in.mean = on_device.data;
  const auto [sum, sum_of_squares] = SumsOf(call, in);
  const double count = x.size() / centre.size();
  Statistics found{centre, on_device, {}, {}};
  for (size_t c = 0; c < centre.size(); ++c) {
    const double drift = sum[c] / count;
    found.drift.push_back(drift);
    found.variance.push_back(std::max(sum_of_squares[c] / count - drift * drift, 0.));
  }
  return found;
}

// The first rows of the outer axis, as a view. Where those are too few to take a small share of, as
// in a channels-first batch of one, it is a copy of the start of every inner row.
Tensor SampleOf(Call& call, const Tensor& x) {
  const bool is_along_inner = x.shape[around::kOuter] < kValuesPerSampledValue &&
                              x.shape[around::kInner] >= kValuesPerSampledValue;
  Window window{{0, 0, 0}, x.shape};
  int64_t& side = window.shape[is_along_inner ? around::kInner : around::kOuter];
  side = DivideUp(side, kValuesPerSampledValue);
  return Read(call, x, window);
}

// The centre is the mean of a sample, so that one pass over the whole batch is usually enough.
Statistics StatisticsOf(Call& call, const Tensor& x) {
  const Tensor sample = SampleOf(call, x);
  const int64_t channels = x.shape[around::kAlong];
  const Tensor mean = call.Temporary(Type::kFloat32, {channels});
  Sum(call.queue(), sample, /*summed=*/{true, false, true}, mean, 1. * channels / sample.size());
  Statistics found = StatisticsAround(call, x, Download<float>(call, mean), mean);
  if (!found.IsOffCentre()) return found;
  for (int64_t c = 0; c < channels; ++c) found.centre[c] += found.drift[c];
  return StatisticsAround(call, x, found.centre, UploadChannels(call, found.centre));
}

// With the Statistics of the batch in training, and the moving ones in inference:
//
//   factor = scale / sqrt(variance + epsilon)
//   y = factor * (x - mean) + offset = factor * d + (offset - factor * drift)
//
// The moving variance takes the unbiased estimate, n / (n - 1) times that variance.
void BatchNorm(Call& call) {
  using namespace forward;
  ChannelInputs in{ImagesIn(call, kX)};
  if (call.input_count() > kSideInput) in.addend = ImagesIn(call, kSideInput).data;
  const int64_t channels = in.x.shape[around::kAlong];
  const bool training = call.flag("is_training"), rectifies = Rectifies(call);
  const double count = in.x.size() / channels, epsilon = call.float_attribute("epsilon");
  const double weight = training ? call.float_attribute("exponential_avg_factor") : 0;
  Floats factor = DownloadChannels(call, kScale, channels);
  Floats constant = DownloadChannels(call, kOffset, channels);
  Floats moving_mean(channels), moving_variance(channels);
  if (weight != 1) {
    moving_mean = DownloadChannels(call, kMovingMean, channels);
    moving_variance = DownloadChannels(call, kMovingVariance, channels);
  }
  Floats saved_spread = moving_variance;
  const Statistics statistics = training
                                    ? StatisticsOf(call, in.x)
                                    : Statistics{moving_mean,
                                                 UploadChannels(call, moving_mean),
                                                 std::vector<double>(channels),
                                                 {moving_variance.begin(), moving_variance.end()}};
  Floats mean = statistics.centre;
  in.mean = statistics.centre_on_device.data;
  for (int64_t c = 0; c < channels; ++c) {
    const double drift = statistics.drift[c], variance = statistics.variance[c];
    const double inverse_deviation = 1 / std::sqrt(variance + epsilon);
    factor[c] *= inverse_deviation;
    mean[c] += drift;
    if (std::isfinite(factor[c])) constant[c] -= factor[c] * drift;
    if (!training) continue;
    saved_spread[c] = inverse_deviation;
    moving_mean[c] += weight * (mean[c] - moving_mean[c]);
    moving_variance[c] +=
        weight * (variance * count / std::max(count - 1, 1.) - moving_variance[c]);
  }
  const Tensor factors = UploadChannels(call, factor), constants = UploadChannels(call, constant);
  ChannelMap(call.queue(), in,
             {/*gradient_factor=*/nullptr, factors.data, constants.data, rectifies},
             call.AllocateOutput(kY, {kX}).data, /*gradient_out=*/nullptr);
  SetChannelsOutput(call, kNewMean, moving_mean);
  SetChannelsOutput(call, kNewVariance, moving_variance);
  SetChannelsOutput(call, kSavedMean, mean);
  SetChannelsOutput(call, kSavedSpread, saved_spread);
  if (call.output_count() > kReserve) SetChannelsOutput(call, kReserve, {});
}

// With g the gradient of y, d = x - mean, and r the inverse deviation:
//
//   of offset = sum(g),  of scale = r * sum(g * d)
//   of x = scale * r * (g - sum(g) / n - d * r * (of scale) / n)
//
// The last two terms come through the batch's mean and variance, so inference has only the first.
void BatchNormGradient(Call& call) {
  using namespace backward;
  ChannelInputs in{ImagesIn(call, kX), call.input(kGradient).data};
  if (Rectifies(call)) in.activated = ImagesIn(call, kY).data;
  const int64_t channels = in.x.shape[around::kAlong];
  const bool training = call.flag("is_training");
  const double count = in.x.size() / channels, epsilon = call.float_attribute("epsilon");
  Floats gradient_factor = DownloadChannels(call, kScale, channels);
  Floats deviation_factor(channels), constant(channels), of_scale(channels);
  const Floats saved_spread = DownloadChannels(call, kSavedSpread, channels);
  const Tensor mean = UploadChannels(call, DownloadChannels(call, kSavedMean, channels));
  in.mean = mean.data;
  const auto [of_offset, sum_of_products] = SumsOf(call, in);
  for (int64_t c = 0; c < channels; ++c) {
    const double inverse_deviation =
        training ? saved_spread[c] : 1 / std::sqrt(saved_spread[c] + epsilon);
    of_scale[c] = sum_of_products[c] * inverse_deviation;
    gradient_factor[c] *= inverse_deviation;
    deviation_factor[c] = -gradient_factor[c] * inverse_deviation * of_scale[c] / count;
    constant[c] = training ? -gradient_factor[c] * (of_offset[c] / count) : 0;
  }
  const Tensor gradient_factors = UploadChannels(call, gradient_factor);
  const Tensor deviation_factors = UploadChannels(call, deviation_factor);
  const Tensor constants = UploadChannels(call, constant);
  const ChannelFormula formula{gradient_factors.data, training ? deviation_factors.data : nullptr,
                               constants.data, /*rectifies=*/false};
  const bool has_side_input = call.output_count() > kOfSideInput;
  char* const of_side_input = has_side_input ? call.AllocateOutput(kOfSideInput).data : nullptr;
  ChannelMap(call.queue(), in, formula, call.AllocateOutput(kOfX, {kGradient}).data, of_side_input);
  SetChannelsOutput(call, kOfScale, of_scale);
  SetChannelsOutput(call, kOfOffset, of_offset);
  SetChannelsOutput(call, kUnusedMean, {});
  SetChannelsOutput(call, kUnusedVariance, {});
}

bool HasTooManySamples(const CallSizes& call) {
  if (call.rank(0) == 0 || call.dim(0, nhwc::kBatch) <= kMaxInferenceBatch) return false;
  return call.dim(0, nhwc::kBatch) > kMaxTrainingBatch || !call.flag("is_training");
}

// In inference, the stock gradient does without cuDNN.
bool HasTooManySamplesForGradient(const CallSizes& call) {
  return call.rank(0) && call.dim(0, nhwc::kBatch) > kMaxTrainingBatch && call.flag("is_training");
}

// The moving statistics stay as they are. A call that brings none has none to give.
void EmptyBatchNorm(Call& call) {
  using namespace forward;
  const Shape channels = call.input(kScale).shape;
  call.AllocateOutput(kY);
  for (const auto& [input, output] :
       {std::pair(kMovingMean, kNewMean), std::pair(kMovingVariance, kNewVariance)}) {
    call.SetOutputShape(output, channels);
    const Tensor moving = call.input(input), out = call.AllocateOutput(output);
    if (moving.shape == channels) {
      CastTo(call, moving, out.dtype, out);
    } else {
      const float undefined = NAN;
      FillWith(call, out, &undefined);
    }
  }
  Zeros(call, kSavedMean, channels);
  Zeros(call, kSavedSpread, channels);
  if (call.output_count() > kReserve) Zeros(call, kReserve, {0});
}

// The kernel would give a volume's gradient four axes. With more channels than the limit, the guard
// would refuse it their gradients.
void EmptyBatchNormGradient(Call& call) {
  using namespace backward;
  if (call.rank(kX) != 5 && call.size(kScale) <= call.limit()) throw Declined();
  AllZeros(call);
}

}  // namespace

void AddBatchNormRules(RuleTable& table) {
  table.For("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx")
      .Plan("reduce", BatchNorm)
      .Hazard(HasTooManySamples)
      .WhenEmpty(EmptyBatchNorm);
  table.For("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 _FusedBatchNormGradEx")
      .Plan("reduce", BatchNormGradient)
      .Hazard(HasTooManySamplesForGradient)
      .WhenEmpty(EmptyBatchNormGradient);
}

}  // namespace tf_int64::plans
