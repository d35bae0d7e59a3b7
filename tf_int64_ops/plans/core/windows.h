// For ops that slide a window over images: convolution, pooling, dilation and patches. The stock
// kernel gets a part of the batch at a time, or a tile of one sample, and a part of a large filter.
//
// A tile lacks a whole number of strides at either end of the image, so the op's own padding lines
// up with the whole image's. What that padding spoils lies in a margin around the tile, which is
// computed and dropped.
#pragma once

#include "plans/core/parts.h"

namespace tf_int64::plans {

// What a tensor is to the windows. A gradient has the role of the tensor that it is the gradient
// of.
enum class Role {
  kImages,
  kResults,  // One pixel for each place of the window.
  kFilter,
  kImagesShape,
  kFilterShape,
  kWindowSizes,
  kStrides,
  kOther,
};

// The most that one piece may have.
struct WindowLimits {
  int64_t batch = INT64_MAX;
  int64_t channels = INT64_MAX;  // Only for an op that keeps its channels apart.
  int64_t pixels = INT64_MAX;    // Only for images whose channels come last.
};

struct WindowedOp {
  std::vector<Role> inputs;
  Role output;
  WindowLimits limits = {};
};

void CutWindows(Call& call, WindowedOp op);

// A tile of one tensor: all that is computed, and the part of that which is kept.
struct Tiling {
  Window whole, core;

  explicit Tiling(const Shape& shape) : whole{Shape(shape.size()), shape}, core(whole) {}
  void Set(int axis, int64_t first, int64_t end, int64_t core_first, int64_t core_end) {
    whole.origin[axis] = first;
    whole.shape[axis] = end - first;
    core.origin[axis] = core_first;
    core.shape[axis] = core_end - core_first;
  }
  // The core's place within the whole.
  Window Inner() const {
    Window inner = core;
    for (size_t axis = 0; axis < inner.origin.size(); ++axis) {
      inner.origin[axis] -= whole.origin[axis];
    }
    return inner;
  }
  // Where to compute the whole: in `out`, if all of it is kept and contiguous there.
  Tensor Room(Call& call, const Tensor& out) const;
  // Puts the core of that room into `out`.
  void Keep(Call& call, const Tensor& room, const Tensor& out) const;
};

// For an op without a filter whose tiles need more than the stock kernel. Its tensors take `spread`
// times the bytes that the images do.
void ForEachTile(Call& call, const WindowedOp& op, int64_t spread,
                 const std::function<void(const Tiling& images, const Tiling& results)>& visit);

// Throws InvalidArgument unless the tensors' shapes fit the windows.
void CheckWindows(Call& call, const WindowedOp& op);

// For a gradient, one of whose tensors is empty: it checks the shapes, and gives zeros.
void EmptyWindowsGradient(Call& call, const WindowedOp& op);

// A window that is wider than its stride gives an empty side a negative size. TensorFlow raises for
// that, unless dividing by the stride rounds it to 0: then the model goes on, and pools NaNs. This
// throws in both cases.
void CheckWindowsFit(const CallSizes& call, const Shape& strides, const Shape& dilations);

}  // namespace tf_int64::plans
