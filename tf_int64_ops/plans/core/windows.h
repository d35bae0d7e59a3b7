// For ops that slide a window over images: convolution, pooling, dilation and patches. The stock
// kernel gets a part of the batch at a time, or a tile of one sample.
//
// A tile lacks a whole number of strides at either end of the image, so the op's own padding lines
// up with the whole image's. What that padding spoils lies in a margin around the tile, which is
// computed and dropped.
#pragma once

#include "plans/core/call.h"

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

// For a gradient, one of whose tensors is empty: it checks the shapes, and gives zeros.
void EmptyWindowsGradient(Call& call, const WindowedOp& op);

// A window that is wider than its stride gives an empty side a negative size. TensorFlow raises for
// that, unless dividing by the stride rounds it to 0: then the model goes on, and pools NaNs. This
// throws in both cases.
void CheckWindowsFit(const CallSizes& call, const Shape& strides, const Shape& dilations);

}  // namespace tf_int64::plans
