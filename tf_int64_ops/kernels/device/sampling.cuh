// Which original pixels a resized one is made from, as TensorFlow chooses them: in float32.
#pragma once

#include "arguments.h"

namespace tf_int64::device {

__device__ __forceinline__ float Source(const ResizedAxis& axis, int resized) {
  return __fmaf_rn(static_cast<float>(resized) + axis.centre, axis.scale, -axis.shift);
}

// The only original pixel, or the first of two. It is -1 before the first pixel's centre.
__device__ __forceinline__ int Nearest(const ResizedAxis& axis, int resized) {
  const float at = Source(axis, resized);
  return min(static_cast<int>(axis.rounds ? roundf(at) : floorf(at)), axis.original - 1);
}

// The first resized index whose nearest is `original` or later. Nearest never decreases, so a
// guess by division is corrected by stepping.
__device__ __forceinline__ int FirstReaching(const ResizedAxis& axis, int original) {
  if (original <= 0) return 0;
  if (original >= axis.original) return axis.resized;
  const float edge = original + axis.shift - (axis.rounds ? 0.5f : 0.f);
  int at = max(0, min(__float2int_ru(__fdividef(edge, axis.scale) - axis.centre), axis.resized));
#pragma unroll 1
  while (at > 0 && Nearest(axis, at - 1) >= original) --at;
#pragma unroll 1
  while (at < axis.resized && Nearest(axis, at) < original) ++at;
  return at;
}

struct Pixel {
  int row, column;
  Offset in;  // Of its sample and channel.
};

template <int kBytes>
__device__ __forceinline__ Pixel Locate(const ResizeArguments& a, Index position) {
  const Index channel = a.channels.Split(position);
  const int column = a.first_column + a.columns.Split(position);
  const int row = a.first_row + a.rows.Split(position);
  return {row, column, position * a.in_sample_stride + Offset{channel} * kBytes};
}

// A block's tile of an output whose images have `height` rows and `width` columns.
struct ImageTile {
  __device__ ImageTile(const ResizeTileArguments& a, int tile_rows, int height, int width) {
    Index position = blockIdx.x;
    left = (a.box.first_column + a.box.columns.Split(position)) * a.tile_columns;
    top = (a.box.first_row + a.box.rows.Split(position)) * tile_rows;
    columns = min(a.tile_columns, width - left);
    rows = min(tile_rows, height - top);
    in = a.box.in + position * a.box.in_sample_stride;
    first_pixel = (Offset{position} * height + top) * width + left;
  }

  int left, top, columns, rows;
  const char* in;  // At its sample.
  Offset first_pixel;
};

}  // namespace tf_int64::device
