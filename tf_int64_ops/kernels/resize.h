// Nearest-neighbour resize of [batch, height, width, channels] tensors of any size. It picks the
// pixels that TensorFlow's ResizeNearestNeighbor picks.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

struct Sampling {
  bool align_corners, half_pixel_centers;
};

void ResizeNearest(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling);

// `in` is the gradient of the resized image, and `out` gets that of the original. Both are real.
void ResizeNearestGradient(Queue& queue, const Tensor& in, const Tensor& out, Sampling sampling);

}  // namespace tf_int64
