// cuDNN's pooling.
#include <cmath>

#include "cudnn_common.h"
#include "machine.h"

using namespace sim;

struct cudnnPoolingStruct {
  cudnnPoolingMode_t mode;
  bool keeps_nan;
  int rank;
  Window window;

  bool takes_maximum() const {
    return mode == CUDNN_POOLING_MAX || mode == CUDNN_POOLING_MAX_DETERMINISTIC;
  }
};

namespace {

enum class Pass { kForward, kBackward };

// A block of most kernels takes at least this many channels.
constexpr int64_t kBlockChannels = 4;

// Whether the kernel's grid has an axis for the samples, and one for the channels.
bool HasGridLimits(const cudnnPoolingStruct& pooling, Pass pass, const Images& x) {
  if (!pooling.takes_maximum()) return true;
  if (pass == Pass::kForward) return x.channel_stride != 1 || x.pixels() == 1;
  return pooling.rank == 3 || pooling.mode == CUDNN_POOLING_MAX_DETERMINISTIC;
}

// cuDNN takes more where a block holds several small images. These limits hold for every size.
void Check(const cudnnPoolingStruct& pooling, Pass pass, const Images& x, const Images& y) {
  Require(x.batch == y.batch && x.channels == y.channels && x.format == y.format,
          Refusal::kBadParameter, "the input and output differ in batch, channels or type");
  if (!HasGridLimits(pooling, pass, x)) return;
  Require(x.batch <= kMaxGridSide, Refusal::kNotSupported, "pooling of a batch above 65,535");
  const bool one_channel_each =
      pass == Pass::kBackward && pooling.mode == CUDNN_POOLING_MAX_DETERMINISTIC;
  Require(x.channels <= kMaxGridSide * (one_channel_each ? 1 : kBlockChannels),
          Refusal::kNotSupported, "pooling of too many channels");
}

void RecordPooling(const cudnnPoolingStruct& pooling, Pass pass, const Images& x, const Images& y) {
  const int rank = pooling.rank;
  RecordStep("pool", {{"dims", x.Dims(rank)},
                      {"pooled", Last(y.extent, rank)},
                      {"dtype", DnnType(x.format)},
                      {"channels_last", x.ChannelsLast()},
                      {"mode", pooling.mode},
                      {"window", Last(pooling.window.size, rank)},
                      {"stride", Last(pooling.window.stride, rank)},
                      {"padding", Last(pooling.window.padding, rank)},
                      {"backward", pass == Pass::kBackward}});
}

// Calls `visit(input, output, weight)` with the indices and weight of each term of one sample's
// output. Its gradient has the same terms.
template <class Visit>
void ForEachTerm(const cudnnPoolingStruct& pooling, const Images& x, const Images& y,
                 const std::vector<double>& values, Visit visit) {
  std::vector<int64_t> taps;
  for (int64_t position = 0; position < y.pixels(); ++position) {
    taps.clear();
    pooling.window.ForEachTap(x.extent, y.extent, position,
                              [&](int64_t, int64_t pixel) { taps.push_back(pixel * x.channels); });
    const bool counts_padding = pooling.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
    const double share = 1.0 / (counts_padding ? Volume(pooling.window.size) : taps.size());
    for (int64_t c = 0; c < x.channels && !taps.empty(); ++c) {
      const int64_t output = position * y.channels + c;
      if (!pooling.takes_maximum()) {
        for (int64_t tap : taps) visit(tap + c, output, share);
        continue;
      }
      int64_t best = taps[0] + c;
      for (int64_t tap : taps) {
        const double value = values[tap + c];
        if (value > values[best] || std::isnan(pooling.keeps_nan ? value : values[best]))
          best = tap + c;
      }
      visit(best, output, 1.0);
    }
  }
}

}  // namespace

SIM_DESCRIPTOR(Pooling)

SIM_API cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t pooling,
                                                  const cudnnPoolingMode_t mode,
                                                  const cudnnNanPropagation_t nan, int rank,
                                                  const int size[], const int padding[],
                                                  const int stride[]) {
  return DnnStatus(__func__, [&] {
    Require(rank == 2 || rank == 3, Refusal::kNotSupported, "pooling that is neither 2D nor 3D");
    for (int i = 0; i < rank; ++i) {
      Require(size[i] > 0 && stride[i] > 0 && padding[i] >= 0, Refusal::kBadParameter,
              "a window or stride below 1, or negative padding");
    }
    *pooling = {
        mode,
        nan == CUDNN_PROPAGATE_NAN,
        rank,
        {MakeExtent(size, rank, 1), MakeExtent(stride, rank, 1), MakeExtent(padding, rank, 0)}};
  });
}

SIM_API cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                          const void* alpha, cudnnTensorDescriptor_t x_layout,
                                          const void* x_data, const void* beta,
                                          cudnnTensorDescriptor_t y_layout, void* y_data) {
  const auto check = [&] { Check(*pooling, Pass::kForward, x_layout->layout, y_layout->layout); };
  RecordPooling(*pooling, Pass::kForward, x_layout->layout, y_layout->layout);
  const Blend blend(alpha, beta, y_layout);
  return RunDnnCall(
      __func__, handle, check, [=, SIM_KEEP(pooling), SIM_KEEP(x_layout), SIM_KEEP(y_layout)] {
        const Images x = x_layout->layout.At(x_data, "x"), y = y_layout->layout.At(y_data, "y");
        ShareSamples(x.batch, [&](int, int64_t first, int64_t end) {
          std::vector<double> in, out;
          for (int64_t n = first; n < end; ++n) {
            x.Read(n, in);
            out.assign(y.sample_size(), 0);
            ForEachTerm(*pooling, x, y, in,
                        [&](int64_t i, int64_t o, double w) { out[o] += w * in[i]; });
            y.Write(n, out, blend.alpha, blend.beta);
          }
        });
      });
}

SIM_API cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                           const void* alpha, cudnnTensorDescriptor_t, const void*,
                                           cudnnTensorDescriptor_t dy_layout, const void* dy_data,
                                           cudnnTensorDescriptor_t x_layout, const void* x_data,
                                           const void* beta, cudnnTensorDescriptor_t dx_layout,
                                           void* dx_data) {
  const auto check = [&] {
    Check(*pooling, Pass::kBackward, dx_layout->layout, dy_layout->layout);
  };
  RecordPooling(*pooling, Pass::kBackward, dx_layout->layout, dy_layout->layout);
  const Blend blend(alpha, beta, dx_layout);
  return RunDnnCall(
      __func__, handle, check,
      [=, SIM_KEEP(pooling), SIM_KEEP(x_layout), SIM_KEEP(dy_layout), SIM_KEEP(dx_layout)] {
        const Images dy = dy_layout->layout.At(dy_data, "dy"),
                     dx = dx_layout->layout.At(dx_data, "dx");
        const Images x = pooling->takes_maximum() ? x_layout->layout.At(x_data, "x") : Images();
        ShareSamples(dx.batch, [&](int, int64_t first, int64_t end) {
          std::vector<double> in, given, out;
          for (int64_t n = first; n < end; ++n) {
            if (x.data) x.Read(n, in);
            dy.Read(n, given);
            out.assign(dx.sample_size(), 0);
            ForEachTerm(*pooling, dx, dy, in,
                        [&](int64_t i, int64_t o, double w) { out[i] += w * given[o]; });
            dx.Write(n, out, blend.alpha, blend.beta);
          }
        });
      });
}
