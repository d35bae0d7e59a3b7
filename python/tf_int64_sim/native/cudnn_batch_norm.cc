// cuDNN's batch normalization, with its optional side input and ReLU.
#include <cmath>

#include "cores.h"
#include "cudnn_common.h"
#include "machine.h"

using namespace sim;

namespace {

using Values = std::vector<double>;

constexpr int64_t kMaxTrainingBatch = 880801, kMaxInferenceBatch = kMaxGridSide;
// The numbers of one channel are counted in an int, with room for one more block of threads.
constexpr int64_t kMaxChannelSize = (int64_t{1} << 31) - 512;

// Upper bounds of the scratch space that cuDNN asks for. It is only checked: nothing is kept in it.
// The persistent kernels for channels-last images have some for each pixel of a group of channels.
class Scratch {
 public:
  Scratch(cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const Images& x) {
    const bool channels_last = x.channel_stride == 1 || x.channels == 1;
    if (mode != CUDNN_BATCHNORM_SPATIAL_PERSISTENT || !channels_last) return;
    const int64_t groups = (x.channels + kGroup - 1) / kGroup;
    const int64_t pixels = x.batch * x.pixels() + kPaddingPixels;
    workspace = groups * pixels * kWorkspacePerPixel;
    if (ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION) reserve += groups * pixels * kGroup / 8;
  }

  size_t workspace = 0, reserve = 256;

 private:
  static constexpr int64_t kGroup = 64, kPaddingPixels = 256, kWorkspacePerPixel = 9;
};

void CheckBatchNorm(cudnnBatchNormMode_t mode, const Images& x, const Images& scale,
                    int64_t max_batch, double epsilon) {
  if (mode == CUDNN_BATCHNORM_PER_ACTIVATION) Unsupported("batch norm per activation");
  Require(scale.size() == x.channels && scale.channels == x.channels, Refusal::kBadParameter,
          "the scale does not have one number for each channel");
  Require(scale.format == std::max(x.format, Format::kF32), Refusal::kBadParameter,
          "the scale has the wrong type");
  Require(epsilon >= CUDNN_BN_MIN_EPSILON, Refusal::kBadParameter, "a negative epsilon");
  Require(x.batch <= max_batch, Refusal::kNotSupported, "too large a batch");
  Require(x.batch * x.pixels() <= kMaxChannelSize, Refusal::kNotSupported, "too large a channel");
}

// The vectors with one number for each channel.
class Channels {
 public:
  explicit Channels(cudnnTensorDescriptor_t layout) : layout_(layout->layout) {}

  Values Read(const void* data, const char* what) const {
    Values values;
    layout_.At(data, what).Read(0, values);
    return values;
  }

  void Write(void* data, Values values, double alpha = 1, double beta = 0) const {
    if (data) layout_.At(data, "a result for each channel").Write(0, values, alpha, beta);
  }

 private:
  const Images& layout_;
};

Images Like(const Images& x, cudnnTensorDescriptor_t layout, const void* data, const char* what) {
  Require(layout && layout->layout.SameShape(x), Refusal::kBadParameter, "the shapes don't match");
  return layout->layout.At(data, what);
}

bool HasRelu(cudnnBatchNormOps_t ops, cudnnActivationDescriptor_t activation) {
  if (ops == CUDNN_BATCHNORM_OPS_BN) return false;
  Require(activation && activation->mode == CUDNN_ACTIVATION_RELU, Refusal::kNotSupported,
          "an activation other than ReLU");
  return true;
}

template <class Visit>
void ForEachNumber(const Images& x, Visit visit) {
  for (int64_t i = 0, size = x.sample_size(); i < size; i += x.channels) {
    for (int64_t c = 0; c < x.channels; ++c) visit(i + c, c);
  }
}

// The means over batch and space, for each channel, of a and of a * b. `read` gives both for a
// sample.
std::pair<Values, Values> Means(const Images& x,
                                const std::function<void(int64_t, Values&, Values&)>& read) {
  std::vector<std::pair<Values, Values>> sums(Cores(), {Values(x.channels), Values(x.channels)});
  ShareSamples(x.batch, [&](int core, int64_t first, int64_t end) {
    Values a, b, plain(x.channels), products(x.channels);
    for (int64_t n = first; n < end; ++n) {
      read(n, a, b);
      ForEachNumber(x, [&](int64_t i, int64_t c) {
        plain[c] += a[i];
        products[c] += a[i] * b[i];
      });
    }
    sums[core] = {plain, products};
  });
  Values plain(x.channels), products(x.channels);
  for (const auto& sum : sums) {
    for (int64_t c = 0; c < x.channels; ++c) {
      plain[c] += sum.first[c] / (x.batch * x.pixels());
      products[c] += sum.second[c] / (x.batch * x.pixels());
    }
  }
  return {plain, products};
}

struct Statistics {
  Values mean, inverse_deviation;

  void ReadNormalized(const Images& x, int64_t sample, Values& values) const {
    x.Read(sample, values);
    ForEachNumber(
        x, [&](int64_t i, int64_t c) { values[i] = (values[i] - mean[c]) * inverse_deviation[c]; });
  }
};

Statistics FromVariance(const Values& mean, Values variance, double epsilon) {
  for (double& value : variance) value = 1 / std::sqrt(value + epsilon);
  return {mean, variance};
}

std::pair<Values, Values> MeanAndVariance(const Images& x) {
  auto [mean, variance] = Means(x, [&](int64_t n, Values& a, Values& b) {
    x.Read(n, a);
    b = a;
  });
  for (int64_t c = 0; c < x.channels; ++c)
    variance[c] = std::max(variance[c] - mean[c] * mean[c], 0.0);
  return {mean, variance};
}

void Normalize(const Images& x, const Statistics& statistics, const Values& scale,
               const Values& offset, const Images& side, bool relu, const Images& y, Blend blend) {
  ShareSamples(x.batch, [&](int, int64_t first, int64_t end) {
    Values values, added;
    for (int64_t n = first; n < end; ++n) {
      statistics.ReadNormalized(x, n, values);
      if (side.data) side.Read(n, added);
      ForEachNumber(x, [&](int64_t i, int64_t c) {
        const double value = values[i] * scale[c] + offset[c] + (side.data ? added[i] : 0);
        values[i] = relu && value < 0 ? 0 : value;
      });
      y.Write(n, values, blend.alpha, blend.beta);
    }
  });
}

void RecordBatchNorm(const char* step, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
                     const Images& x) {
  RecordStep("batch_norm", {{"dims", x.Dims(x.extent[0] > 1 ? 3 : 2)},
                            {"dtype", DnnType(x.format)},
                            {"channels_last", x.ChannelsLast()},
                            {"mode", mode},
                            {"ops", ops},
                            {"step", step}});
}

cudnnStatus_t Answer(size_t* size, size_t bytes) {
  *size = bytes;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

using Tensor = cudnnTensorDescriptor_t;

SIM_API cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, Tensor x, Tensor, Tensor,
    Tensor, cudnnActivationDescriptor_t, size_t* size) {
  return Answer(size, Scratch(mode, ops, x->layout).workspace);
}

SIM_API cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, Tensor x, Tensor, Tensor,
    Tensor, Tensor, Tensor, cudnnActivationDescriptor_t, size_t* size) {
  return Answer(size, Scratch(mode, ops, x->layout).workspace);
}

SIM_API cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, cudnnActivationDescriptor_t,
    Tensor x, size_t* size) {
  return Answer(size, Scratch(mode, ops, x->layout).reserve);
}

SIM_API cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    Tensor x_layout, const void* x_data, Tensor y_layout, void* y_data, Tensor channel_layout,
    const void* scale, const void* offset, const void* mean, const void* variance, double epsilon) {
  const auto check = [&] {
    CheckBatchNorm(mode, x_layout->layout, channel_layout->layout, kMaxInferenceBatch, epsilon);
  };
  RecordBatchNorm("inference", mode, CUDNN_BATCHNORM_OPS_BN, x_layout->layout);
  const Blend blend(alpha, beta, x_layout);
  return RunDnnCall(__func__, handle, check,
                    [=, SIM_KEEP(x_layout), SIM_KEEP(y_layout), SIM_KEEP(channel_layout)] {
                      const Channels channels(channel_layout);
                      const Images x = x_layout->layout.At(x_data, "x");
                      Normalize(x,
                                FromVariance(channels.Read(mean, "the mean"),
                                             channels.Read(variance, "the variance"), epsilon),
                                channels.Read(scale, "the scale"),
                                channels.Read(offset, "the offset"), {}, false,
                                Like(x, y_layout, y_data, "y"), blend);
                    });
}

SIM_API cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, Tensor x_layout, const void* x_data, Tensor side_layout,
    const void* side_data, Tensor y_layout, void* y_data, Tensor channel_layout, const void* scale,
    const void* offset, double factor, void* running_mean, void* running_variance, double epsilon,
    void* saved_mean, void* saved_inverse_deviation, cudnnActivationDescriptor_t activation,
    void* workspace, size_t workspace_bytes, void* reserve, size_t reserve_bytes) {
  const auto check = [&] {
    CheckBatchNorm(mode, x_layout->layout, channel_layout->layout, kMaxTrainingBatch, epsilon);
  };
  RecordBatchNorm("training", mode, ops, x_layout->layout);
  const Blend blend(alpha, beta, x_layout);
  return RunDnnCall(__func__, handle, check,
                    [=, SIM_KEEP(x_layout), SIM_KEEP(side_layout), SIM_KEEP(y_layout),
                     SIM_KEEP(channel_layout), SIM_KEEP(activation)] {
                      const Channels channels(channel_layout);
                      RequireMapped(workspace, Format::kF16, workspace_bytes / 2, "the workspace");
                      RequireMapped(reserve, Format::kF16, reserve_bytes / 2, "the reserve space");
                      const Images x = x_layout->layout.At(x_data, "x");
                      const bool adds = ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION;
                      auto [mean, variance] = MeanAndVariance(x);
                      const Statistics statistics = FromVariance(mean, variance, epsilon);
                      Normalize(x, statistics, channels.Read(scale, "the scale"),
                                channels.Read(offset, "the offset"),
                                adds ? Like(x, side_layout, side_data, "z") : Images(),
                                HasRelu(ops, activation), Like(x, y_layout, y_data, "y"), blend);
                      const double count = x.batch * x.pixels(),
                                   unbiased = count / std::max(count - 1, 1.0);
                      channels.Write(running_mean, mean, factor, 1 - factor);
                      channels.Write(running_variance, variance, factor * unbiased, 1 - factor);
                      channels.Write(saved_mean, mean);
                      channels.Write(saved_inverse_deviation, statistics.inverse_deviation);
                    });
}

SIM_API cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, const void* channel_alpha, const void* channel_beta, Tensor x_layout,
    const void* x_data, Tensor y_layout, const void* y_data, Tensor dy_layout, const void* dy_data,
    Tensor side_layout, void* side_data, Tensor dx_layout, void* dx_data, Tensor channel_layout,
    const void* scale_data, const void*, void* scale_gradient, void* offset_gradient,
    double epsilon, const void* saved_mean, const void* saved_inverse_deviation,
    cudnnActivationDescriptor_t activation, void* workspace, size_t workspace_bytes, void* reserve,
    size_t reserve_bytes) {
  const auto check = [&] {
    CheckBatchNorm(mode, x_layout->layout, channel_layout->layout, kMaxTrainingBatch, epsilon);
  };
  RecordBatchNorm("backward", mode, ops, x_layout->layout);
  const Blend blend(alpha, beta, x_layout), channel_blend(channel_alpha, channel_beta, x_layout);
  return RunDnnCall(
      __func__, handle, check,
      [=, SIM_KEEP(x_layout), SIM_KEEP(y_layout), SIM_KEEP(dy_layout), SIM_KEEP(side_layout),
       SIM_KEEP(dx_layout), SIM_KEEP(channel_layout), SIM_KEEP(activation)] {
        const Channels channels(channel_layout);
        RequireMapped(workspace, Format::kF16, workspace_bytes / 2, "the workspace");
        RequireMapped(reserve, Format::kF16, reserve_bytes / 2, "the reserve space");
        const Images x = x_layout->layout.At(x_data, "x");
        const Images dy = Like(x, dy_layout, dy_data, "dy"), dx = Like(x, dx_layout, dx_data, "dx");
        const Images y = HasRelu(ops, activation) ? Like(x, y_layout, y_data, "y") : Images();
        const bool adds = ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION;
        const Images side = adds ? Like(x, side_layout, side_data, "dz") : Images();
        const Values scale = channels.Read(scale_data, "the scale");
        Statistics statistics;
        if (saved_mean) {
          statistics = {channels.Read(saved_mean, "the mean"),
                        channels.Read(saved_inverse_deviation, "the variance")};
        } else {
          const auto [mean, variance] = MeanAndVariance(x);
          statistics = FromVariance(mean, variance, epsilon);
        }
        const auto read = [&](int64_t n, Values& gradient, Values& normalized) {
          dy.Read(n, gradient);
          if (y.data) {
            y.Read(n, normalized);
            ForEachNumber(
                x, [&](int64_t i, int64_t) { gradient[i] = normalized[i] > 0 ? gradient[i] : 0; });
          }
          statistics.ReadNormalized(x, n, normalized);
        };
        const auto means = Means(x, read);
        ShareSamples(x.batch, [&](int, int64_t first, int64_t end) {
          Values gradient, values;
          for (int64_t n = first; n < end; ++n) {
            read(n, gradient, values);
            ForEachNumber(x, [&](int64_t i, int64_t c) {
              values[i] = scale[c] * statistics.inverse_deviation[c] *
                          (gradient[i] - means.first[c] - values[i] * means.second[c]);
            });
            dx.Write(n, values, blend.alpha, blend.beta);
            if (side.data) side.Write(n, gradient);
          }
        });
        const double total = channel_blend.alpha * x.batch * x.pixels();
        channels.Write(offset_gradient, means.first, total, channel_blend.beta);
        channels.Write(scale_gradient, means.second, total, channel_blend.beta);
      });
}

// The older calls, which have no side input, activation or scratch space.

SIM_API cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    Tensor x_layout, const void* x_data, Tensor y_layout, void* y_data, Tensor channel_layout,
    const void* scale, const void* offset, double factor, void* running_mean,
    void* running_variance, double epsilon, void* saved_mean, void* saved_inverse_deviation) {
  return cudnnBatchNormalizationForwardTrainingEx(
      handle, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, x_layout, x_data, nullptr, nullptr,
      y_layout, y_data, channel_layout, scale, offset, factor, running_mean, running_variance,
      epsilon, saved_mean, saved_inverse_deviation, nullptr, nullptr, 0, nullptr, 0);
}

SIM_API cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* channel_alpha, const void* channel_beta, Tensor x_layout, const void* x_data,
    Tensor dy_layout, const void* dy_data, Tensor dx_layout, void* dx_data, Tensor channel_layout,
    const void* scale, void* scale_gradient, void* offset_gradient, double epsilon,
    const void* saved_mean, const void* saved_inverse_deviation) {
  return cudnnBatchNormalizationBackwardEx(
      handle, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, channel_alpha, channel_beta, x_layout,
      x_data, nullptr, nullptr, dy_layout, dy_data, nullptr, nullptr, dx_layout, dx_data,
      channel_layout, scale, nullptr, scale_gradient, offset_gradient, epsilon, saved_mean,
      saved_inverse_deviation, nullptr, nullptr, 0, nullptr, 0);
}
