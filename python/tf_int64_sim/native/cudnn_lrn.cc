// cuDNN's local response normalization: y = x / (k + alpha * the window's mean of x^2)^beta.
#include <algorithm>
#include <cmath>

#include "cudnn_common.h"
#include "machine.h"

using namespace sim;

struct cudnnLRNStruct {
  int64_t window;
  double alpha, beta, k;

  // For each element, the sum of `terms` over the channels from `before` it to `after` it.
  static std::vector<double> Sums(const std::vector<double>& terms, int64_t channels,
                                  int64_t before, int64_t after) {
    std::vector<double> sums(terms.size());
    for (size_t pixel = 0; pixel < terms.size(); pixel += channels) {
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t last = std::min(c + after, channels - 1);
        for (int64_t i = std::max<int64_t>(c - before, 0); i <= last; ++i)
          sums[pixel + c] += terms[pixel + i];
      }
    }
    return sums;
  }

  std::vector<double> Bases(std::vector<double> x, int64_t channels) const {
    for (double& value : x) value *= value;
    std::vector<double> bases = Sums(x, channels, (window - 1) / 2, window / 2);
    for (double& base : bases) base = k + alpha / window * base;
    return bases;
  }
};

namespace {

// cuDNN has a kernel of its own for this window, whose grid has an axis for the samples.
constexpr int64_t kUsualWindow = 5;

void CheckBatch(const cudnnLRNStruct& lrn, const Images& x) {
  Require(lrn.window != kUsualWindow || x.batch <= kMaxGridSide, Refusal::kNotSupported,
          "LRN with a window of 5 on a batch above 65,535");
}

void RecordLrn(const cudnnLRNStruct& lrn, const Images& x, bool backward) {
  RecordStep("lrn", {{"dims", x.Dims(2)},
                     {"dtype", DnnType(x.format)},
                     {"window", lrn.window},
                     {"backward", backward}});
}

void RequireAlike(const Images& a, const Images& b) {
  Require(a.batch == b.batch && a.channels == b.channels && a.pixels() == b.pixels(),
          Refusal::kBadParameter, "the tensors differ in shape");
}

}  // namespace

SIM_DESCRIPTOR(LRN)

SIM_API cudnnStatus_t cudnnSetLRNDescriptor(cudnnLRNDescriptor_t lrn, unsigned window, double alpha,
                                            double beta, double k) {
  return DnnStatus(__func__, [&] {
    Require(window >= CUDNN_LRN_MIN_N && window <= CUDNN_LRN_MAX_N && k >= CUDNN_LRN_MIN_K &&
                beta >= CUDNN_LRN_MIN_BETA,
            Refusal::kBadParameter, "a window, k or beta outside its range");
    *lrn = {window, alpha, beta, k};
  });
}

SIM_API cudnnStatus_t cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t lrn,
                                                  cudnnLRNMode_t, const void* alpha,
                                                  cudnnTensorDescriptor_t x_layout,
                                                  const void* x_data, const void* beta,
                                                  cudnnTensorDescriptor_t y_layout, void* y_data) {
  const auto check = [&] { CheckBatch(*lrn, x_layout->layout); };
  RecordLrn(*lrn, x_layout->layout, false);
  const Blend blend(alpha, beta, y_layout);
  return RunDnnCall(
      __func__, handle, check, [=, SIM_KEEP(lrn), SIM_KEEP(x_layout), SIM_KEEP(y_layout)] {
        const Images x = x_layout->layout.At(x_data, "x"), y = y_layout->layout.At(y_data, "y");
        RequireAlike(x, y);
        ShareSamples(x.batch, [&](int, int64_t first, int64_t end) {
          std::vector<double> values;
          for (int64_t n = first; n < end; ++n) {
            x.Read(n, values);
            const std::vector<double> bases = lrn->Bases(values, x.channels);
            for (size_t i = 0; i < values.size(); ++i)
              if (values[i] != 0) values[i] *= std::pow(bases[i], -lrn->beta);
            y.Write(n, values, blend.alpha, blend.beta);
          }
        });
      });
}

SIM_API cudnnStatus_t cudnnLRNCrossChannelBackward(
    cudnnHandle_t handle, cudnnLRNDescriptor_t lrn, cudnnLRNMode_t, const void* alpha,
    cudnnTensorDescriptor_t y_layout, const void* y_data, cudnnTensorDescriptor_t dy_layout,
    const void* dy_data, cudnnTensorDescriptor_t x_layout, const void* x_data, const void* beta,
    cudnnTensorDescriptor_t dx_layout, void* dx_data) {
  const auto check = [&] { CheckBatch(*lrn, x_layout->layout); };
  RecordLrn(*lrn, x_layout->layout, true);
  const Blend blend(alpha, beta, dx_layout);
  return RunDnnCall(
      __func__, handle, check,
      [=, SIM_KEEP(lrn), SIM_KEEP(x_layout), SIM_KEEP(y_layout), SIM_KEEP(dy_layout),
       SIM_KEEP(dx_layout)] {
        const Images y = y_layout->layout.At(y_data, "y"), dy = dy_layout->layout.At(dy_data, "dy");
        const Images x = x_layout->layout.At(x_data, "x"), dx = dx_layout->layout.At(dx_data, "dx");
        for (const Images& other : {y, dy, dx}) RequireAlike(x, other);
        const double slope = 2 * lrn->alpha * lrn->beta / lrn->window;
        ShareSamples(x.batch, [&](int, int64_t first, int64_t end) {
          std::vector<double> in, terms, out;
          for (int64_t n = first; n < end; ++n) {
            x.Read(n, in);
            y.Read(n, terms);
            dy.Read(n, out);
            const std::vector<double> bases = lrn->Bases(in, x.channels);
            for (size_t i = 0; i < in.size(); ++i) terms[i] *= out[i] / bases[i];
            const auto sums = lrn->Sums(terms, x.channels, lrn->window / 2, (lrn->window - 1) / 2);
            for (size_t i = 0; i < in.size(); ++i) {
              if (out[i] != 0) out[i] *= std::pow(bases[i], -lrn->beta);
              out[i] -= slope * in[i] * sums[i];
            }
            dx.Write(n, out, blend.alpha, blend.beta);
          }
        });
      });
}
