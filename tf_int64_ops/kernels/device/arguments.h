// Each kernel's one argument. Counts are in the kernel's own unit of access, strides in bytes.
#pragma once

#include "indexing.h"

namespace tf_int64::device {

enum class Real : int { kFloat16, kBfloat16, kFloat32, kFloat64 };

struct CopyArguments {
  const char* in;
  char* out;
  Index count;
  AxisMap map;
};

// A tile is at least this wide, and holds 4096 elements or, of the widest types, 1024.
constexpr int kMinTileSide = 4;
template <int kElementBytes>
constexpr int kTileElements = kElementBytes <= 4 ? 4096 : 1024;

// The input is contiguous along axis a and the output along axis b. One block moves one tile.
struct TransposeArguments {
  const char* in;
  char* out;
  Offset size_a, size_b;  // Elements from the launch's first tile to the end of each axis.
  Offset out_stride_a, in_stride_b;
  Index log_tile_a, log_tile_b;
  Divisor tiles_a, tiles_b;
  AxisMap batch;
};

// A slice is every `slices`-th run of the terms. The result is [slice, kept].
struct SumArguments {
  const char* in;
  void* out;
  Real out_type;
  double scale;
  Divisor kept_count;
  Index term_count, slices, log_lanes;
  AxisMap kept, terms;
};

// Nearest-neighbour sampling along one axis, from the resized image to the original one.
struct NearestAxis {
  float scale, centre;
  bool rounds;
  int original, resized;
};

// A thread writes one unit of the contiguous box [batch, rows, columns, channels].
struct ResizeArguments {
  const char* in;  // At the box's first sample and channel.
  char* out;
  Index count;
  Divisor rows, columns, channels;
  int first_row, first_column;
  Offset in_sample_stride, in_row_stride, in_column_stride;
  NearestAxis y, x;
};

}  // namespace tf_int64::device
