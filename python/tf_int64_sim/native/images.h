// A batch of images or volumes in device memory, as a cuDNN tensor descriptor states it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "numeric.h"

namespace sim {

// Depth, height and width. An image has depth 1.
using Extent = std::array<int64_t, 3>;

inline int64_t Volume(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }
// The last `count` values, after as many of `fill` as make three.
template <class T>
Extent MakeExtent(const T* values, int count, int64_t fill) {
  Extent extent{fill, fill, fill};
  for (int i = 0; i < count; ++i) extent.at(3 - count + i) = values[i];
  return extent;
}

inline std::vector<int64_t> Last(const Extent& extent, int count) {
  return {extent.end() - count, extent.end()};
}

struct Images {
  Images() = default;
  // Throws a Refusal for a dimension or stride that cuDNN would not take. `dims` are in the order
  // batch, channels, space.
  Images(Format format, const std::vector<int64_t>& dims, const std::vector<int64_t>& strides);

  int64_t pixels() const { return Volume(extent); }
  int64_t sample_size() const { return pixels() * channels; }
  int64_t size() const { return batch * sample_size(); }
  bool SameShape(const Images& other) const {
    return batch == other.batch && channels == other.channels && extent == other.extent;
  }
  bool ChannelsLast() const {
    return (channels == 1 || channel_stride == 1) && (pixels() == 1 || pixel_stride == channels);
  }
  // As the descriptor had them, with `rank` axes of space.
  std::vector<int64_t> Dims(int rank) const {
    std::vector<int64_t> dims = {batch, channels};
    for (int64_t side : Last(extent, rank)) dims.push_back(side);
    return dims;
  }
  // This layout at `address`. Throws a Refusal unless all of it is mapped.
  Images At(const void* address, const char* what) const;

  // One sample, as a dense [pixel, channel] array.
  template <class T>
  void Read(int64_t sample, std::vector<T>& values) const;
  // Stores `alpha * values + beta * stored`, and uses up `values`.
  template <class T>
  void Write(int64_t sample, std::vector<T>& values, double alpha = 1, double beta = 0) const;

  void* data = nullptr;
  Format format = Format::kF32;
  int64_t batch = 0, channels = 0;
  Extent extent{};
  int64_t sample_stride = 0, channel_stride = 0, pixel_stride = 0;
};

// A window that slides over an image: a filter, or a pooling region.
struct Window {
  Extent size, stride, padding, dilation{1, 1, 1};

  // Calls `visit(tap, pixel)` for the taps of output pixel `position` that lie inside the input.
  template <class Visit>
  void ForEachTap(const Extent& in, const Extent& out, int64_t position, Visit visit) const {
    const Extent at = {position / out[2] / out[1], position / out[2] % out[1], position % out[2]};
    const auto source = [&](int axis, int64_t tap) {
      const int64_t index = at[axis] * stride[axis] - padding[axis] + tap * dilation[axis];
      return index < in[axis] ? index : -1;
    };
    for (int64_t d = 0; d < size[0]; ++d) {
      const int64_t z = source(0, d);
      for (int64_t h = 0; z >= 0 && h < size[1]; ++h) {
        const int64_t y = source(1, h);
        for (int64_t w = 0; y >= 0 && w < size[2]; ++w) {
          const int64_t x = source(2, w);
          if (x >= 0) visit((d * size[1] + h) * size[2] + w, (z * in[1] + y) * in[2] + x);
        }
      }
    }
  }

  Extent OutputExtent(const Extent& in, const Extent& padding_after) const;
};

// Gives each core a run of the samples, `work(core, first, end)`. The runs are alike in every call.
void ShareSamples(int64_t batch, const std::function<void(int, int64_t, int64_t)>& work);

}  // namespace sim
