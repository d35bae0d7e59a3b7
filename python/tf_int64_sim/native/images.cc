#include "images.h"

#include <algorithm>

#include "cores.h"
#include "machine.h"

namespace sim {
namespace {

// Pixels that change between channels-first and channels-last order in one go.
constexpr int64_t kRun = 128;

}  // namespace

Images::Images(Format stored, const std::vector<int64_t>& dims, const std::vector<int64_t>& strides)
    : format(stored) {
  const int rank = dims.size();
  if (rank < 3 || rank > 5 || strides.size() != dims.size()) {
    throw Refusal{Refusal::kNotSupported, Cat("a tensor of rank ", rank)};
  }
  for (int i = 0; i < rank; ++i) {
    if (dims[i] <= 0) throw Refusal{Refusal::kBadParameter, Cat("a dimension of ", dims[i])};
    if (strides[i] <= 0) throw Refusal{Refusal::kBadParameter, Cat("a stride of ", strides[i])};
  }
  batch = dims[0];
  channels = dims[1];
  extent = MakeExtent(&dims[2], rank - 2, 1);
  sample_stride = strides[0];
  channel_stride = strides[1];
  pixel_stride = 1;
  int64_t inner = 1;
  for (int i = rank - 1; i >= 2; inner *= dims[i--]) {
    if (inner == 1 && dims[i] > 1) pixel_stride = strides[i];
    if (dims[i] > 1 && strides[i] != inner * pixel_stride) Unsupported("a cuDNN tensor with gaps");
  }
  if (!ChannelsLast() && pixel_stride != 1) Unsupported("a cuDNN tensor with gaps");
}

Images Images::At(const void* address, const char* what) const {
  const int64_t last =
      (batch - 1) * sample_stride + (channels - 1) * channel_stride + (pixels() - 1) * pixel_stride;
  RequireMapped(address, format, last + 1, what);
  Images placed = *this;
  placed.data = const_cast<void*>(address);
  return placed;
}

template <class T>
void Images::Read(int64_t sample, std::vector<T>& values) const {
  values.resize(sample_size());
  const int64_t start = sample * sample_stride;
  if (ChannelsLast()) return ReadNumbers(data, format, start, sample_size(), values.data());
  T run[kRun];
  for (int64_t pixel = 0; pixel < pixels(); pixel += kRun) {
    const int64_t count = std::min(kRun, pixels() - pixel);
    for (int64_t c = 0; c < channels; ++c) {
      ReadNumbers(data, format, start + c * channel_stride + pixel, count, run);
      for (int64_t i = 0; i < count; ++i) values[(pixel + i) * channels + c] = run[i];
    }
  }
}

template <class T>
void Images::Write(int64_t sample, std::vector<T>& values, double alpha, double beta) const {
  if (alpha != 1) {
    for (T& value : values) value *= alpha;
  }
  if (beta != 0) {
    std::vector<T> stored;
    Read(sample, stored);
    for (size_t i = 0; i < values.size(); ++i) values[i] += beta * stored[i];
  }
  const int64_t start = sample * sample_stride;
  if (ChannelsLast()) return WriteNumbers(data, format, start, sample_size(), values.data());
  T run[kRun];
  for (int64_t pixel = 0; pixel < pixels(); pixel += kRun) {
    const int64_t count = std::min(kRun, pixels() - pixel);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t i = 0; i < count; ++i) run[i] = values[(pixel + i) * channels + c];
      WriteNumbers(data, format, start + c * channel_stride + pixel, count, run);
    }
  }
}

template void Images::Read(int64_t, std::vector<float>&) const;
template void Images::Read(int64_t, std::vector<double>&) const;
template void Images::Write(int64_t, std::vector<float>&, double, double) const;
template void Images::Write(int64_t, std::vector<double>&, double, double) const;

Extent Window::OutputExtent(const Extent& in, const Extent& padding_after) const {
  Extent out;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t room =
        in[axis] + padding[axis] + padding_after[axis] - (size[axis] - 1) * dilation[axis] - 1;
    out[axis] = room < 0 ? 0 : room / stride[axis] + 1;
  }
  return out;
}

void ShareSamples(int64_t batch, const std::function<void(int, int64_t, int64_t)>& work) {
  const int cores = std::min<int64_t>(batch, Cores());
  RunOnCores(cores,
             [&](int core) { work(core, batch * core / cores, batch * (core + 1) / cores); });
}

}  // namespace sim
