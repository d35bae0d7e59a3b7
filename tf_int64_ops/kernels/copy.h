// Strided copies: transposes, tiles, slices and broadcasts, of any size and element type.
#pragma once

#include "kernels/axes.h"
#include "kernels/queue.h"

namespace tf_int64 {

// Copies one element for each position of `axes`. A stride may be negative, and one of the input
// may be 0. It is fastest with `axes` in the output's order.
void StridedCopy(Queue& queue, const char* in, char* out, Axes axes, int element_bytes);

// Walks that write a dense output.
Axes DenseOutput(const Shape& shape, const Shape& in_strides, int element_bytes);
// Output axis i is input axis `permutation[i]`.
Axes TransposeAxes(const Tensor& in, const Shape& permutation);
Axes TileAxes(const Tensor& in, const Shape& multiples);

}  // namespace tf_int64
