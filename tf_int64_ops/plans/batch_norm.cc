// Reduce: batch normalization with the statistics of the whole batch, run by our kernels. The host
// does the arithmetic for each channel, in float64.
#include <cmath>

#include "kernels/channels.h"
#include "kernels/sum.h"
#include "plans/parts.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

using Floats = std::vector<float>;

// The most samples that cuDNN takes.
constexpr int64_t kMaxTrainingBatch = 880801, kMaxInferenceBatch = 65535;

Floats Channels(Call& call, int input, int64_t count) {
  if (call.input(input).shape != Shape{count}) {
    throw InvalidArgument("input " + std::to_string(input) + " must have a value for each channel");
  }
  return Download<float>(call, call.input(input));
}

const char* Like(Call& call, int input, const Tensor& x) {
  if (call.input(input).shape != call.input(0).shape)
    throw InvalidArgument("the images' shapes differ");
  return x.size() ? call.input(input).data : throw Declined();
}

void Give(Call& call, int output, const Floats& values) {
  call.SetOutputShape(output, {static_cast<int64_t>(values.size())});
  call.queue().Upload(call.AllocateOutput(output).data, values.data(), 4 * values.size());
}

bool Rectifies(const Call& call) {
  if (!call.has_attribute("activation_mode")) return false;
  const std::string mode = call.string_attribute("activation_mode");
  if (mode != "Relu" && mode != "Identity") throw Declined();
  return mode == "Relu";
}

Floats SumsOf(Call& call, const ChannelInputs& in) {
  const Tensor sums = call.Temporary(Type::kFloat32, {2, in.x.shape[1]});
  ChannelSums(call.queue(), in, sums);
  return Download<float>(call, sums);
}

Tensor Images(const Call& call, int input) {
  Shape shape = AroundChannels(call);
  shape.resize(3, 1);
  return call.input(input).View(0, shape);
}

}  // namespace

// The inputs are x, scale, offset, the running mean and variance, and perhaps images to add. As
// with cuDNN, outputs 3 and 4 keep the batch's mean and its inverse deviation for the gradient.
void BatchNorm(Call& call) {
  ChannelInputs in{Images(call, 0)};
  Like(call, 0, in.x);
  if (call.input_count() > 5) in.addend = Like(call, 5, in.x);
  const int64_t channels = in.x.shape[1];
  const bool training = call.flag("is_training"), rectifies = Rectifies(call);
  const double count = in.x.size() / channels, epsilon = call.float_attribute("epsilon");
  const double weight = training ? call.float_attribute("exponential_avg_factor") : 0;
  Floats scale = Channels(call, 1, channels), offset = Channels(call, 2, channels);
  Floats running_mean(channels), running_variance(channels);
  if (weight != 1)
    running_mean = Channels(call, 3, channels), running_variance = Channels(call, 4, channels);
  Floats mean = running_mean, kept = running_variance, sums;

  const Tensor centre = Upload(call, Type::kFloat32, mean);
  in.mean = centre.data;
  if (training) {
    Sum(call.queue(), in.x, {true, false, true}, centre, 1 / count);
    mean = Download<float>(call, centre), sums = SumsOf(call, in);
  }
  for (int64_t c = 0; c < channels; ++c) {
    const double drift = training ? sums[c] / count : 0;  // What rounding left out of the mean.
    const double variance =
        training ? std::max(sums[channels + c] / count - drift * drift, 0.) : kept[c];
    const double inverse = 1 / std::sqrt(variance + epsilon);
    scale[c] *= inverse;
    mean[c] += drift;
    if (std::isfinite(scale[c])) offset[c] -= scale[c] * drift;
    if (!training) continue;
    kept[c] = inverse;
    running_mean[c] += weight * (mean[c] - running_mean[c]);
    running_variance[c] +=
        weight * (variance * count / std::max(count - 1, 1.) - running_variance[c]);
  }
  const Tensor of_d = Upload(call, Type::kFloat32, scale),
               constant = Upload(call, Type::kFloat32, offset);
  ChannelMap(call.queue(), in, {nullptr, of_d.data, constant.data, rectifies},
             call.AllocateOutput(0, {0}).data, nullptr);
  Give(call, 1, running_mean), Give(call, 2, running_variance), Give(call, 3, mean),
      Give(call, 4, kept);
  if (call.output_count() > 5) Give(call, 5, {});
}

// The inputs are the gradient, x, scale, and the forward op's outputs 3 and 4; last of a fused op's
// is its result.
void BatchNormGradient(Call& call) {
  ChannelInputs in{Images(call, 1), call.input(0).data};
  Like(call, 1, in.x);
  if (Rectifies(call)) in.activated = Like(call, 7, in.x);
  const int64_t channels = in.x.shape[1];
  const bool training = call.flag("is_training");
  const double count = in.x.size() / channels, epsilon = call.float_attribute("epsilon");
  Floats of_g = Channels(call, 2, channels), of_d(channels), constant(channels), of_scale(channels);
  const Floats kept = Channels(call, 4, channels);
  const Tensor mean = Upload(call, Type::kFloat32, Channels(call, 3, channels));
  in.mean = mean.data;
  Floats sums = SumsOf(call, in);
  for (int64_t c = 0; c < channels; ++c) {
    const double inverse = training ? kept[c] : 1 / std::sqrt(kept[c] + epsilon);
    of_scale[c] = sums[channels + c] * inverse, of_g[c] *= inverse;
    of_d[c] = -of_g[c] * inverse * of_scale[c] / count;
    constant[c] = training ? -of_g[c] * (sums[c] / count) : 0;
  }
  const Tensor factors[] = {Upload(call, Type::kFloat32, of_g), Upload(call, Type::kFloat32, of_d),
                            Upload(call, Type::kFloat32, constant)};
  ChannelMap(call.queue(), in,
             {factors[0].data, training ? factors[1].data : nullptr, factors[2].data, false},
             call.AllocateOutput(0, {0}).data,
             call.output_count() > 5 ? call.AllocateOutput(5).data : nullptr);
  sums.resize(channels);
  Give(call, 1, of_scale), Give(call, 2, sums), Give(call, 3, {}), Give(call, 4, {});
}

double BatchNormBound(const CallSizes& call) {
  if (call.rank(0) == 0 || call.dim(0, 0) <= kMaxInferenceBatch) return 0;
  return call.dim(0, 0) > kMaxTrainingBatch || !call.flag("is_training") ? INFINITY : 0;
}

// In inference, the stock gradient does without cuDNN.
double BatchNormGradientBound(const CallSizes& call) {
  return call.rank(0) && call.dim(0, 0) > kMaxTrainingBatch && call.flag("is_training") ? INFINITY
                                                                                        : 0;
}

}  // namespace tf_int64::plans
