// Each kernel's one argument. Counts are in the kernel's own unit of access, strides in bytes.
#pragma once

#include "indexing.h"
#include "tuning.h"

namespace tf_int64::device {

// The real types come first, narrowest first. kOpaque is any other that can be moved as bytes.
enum class Type : int {
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBool,
  kOpaque
};

// The memory of an input, any of which a kernel may read.
struct Span {
  const char *begin, *end;
  // The part of it that is aligned to 16 bytes at both ends.
  const char* first_chunk;
  unsigned long long chunk_bytes;
};

struct CopyArguments {
  const char* in;
  char* out;
  Index count;
  AxisMap map;
};

// A thread writes one of the `chunks` that a run of `bytes` can touch.
struct RunCopyArguments {
  const char* in;
  char* out;
  Span input;
  Index count;
  Offset bytes;
  Divisor chunks;
  AxisMap runs;
};

constexpr int kMinTileSide = 4;
template <int kElementBytes>
constexpr int kTileElements = kNarrowTileElements / (kElementBytes <= 4 ? 1 : 4);

// The tiles of a transpose, whose input is contiguous along axis a and whose output along axis b.
// One block moves one tile. The blocks count within a group of tiles along b, then along a, then
// the groups, and then the batch. The last group may reach past the end of b.
struct TileGrid {
  Index log_group;
  Divisor along_a, groups;
  AxisMap batch;
};

struct TransposeArguments {
  const char* in;
  char* out;
  Offset size_a, size_b;  // Elements from the launch's first tile to the end of each axis.
  Offset out_stride_a, in_stride_b;
  Index log_tile_a, log_tile_b;
  TileGrid grid;
};

// The same, where rows start anywhere. A tile is staged in shared memory as it lies in the input.
struct OddTransposeArguments {
  const char* in;  // Both are at the start of the axes a and b.
  char* out;
  Span input;
  Offset size_a, size_b, first_a, first_b, out_stride_a, in_stride_b;
  Divisor tile_a, tile_b;
  Divisor in_chunks, out_chunks;  // Of a row of a tile.
  bool dense_input;               // Whether a tile of the input is one run.
  // Staged row j is at j * pitch, plus `gap` for each chunk's worth of rows before it. The gaps
  // spread a column over the banks.
  Index pitch, gap;
  TileGrid grid;
};

// Where sums go, and what is done to their terms and to them.
struct SumResults {
  void* out;
  Type out_type;
  bool squares, root;  // Whether it adds up the terms' squares, and stores the result's root.
  double scale;
};

// A slice is every `slices`-th run of the terms. The result is [slice, kept].
struct SumArguments {
  const char* in;
  SumResults results;
  Divisor kept_count;
  Index term_count, slices, log_lanes;
  AxisMap kept, terms;
  // A summed row that starts anywhere has its vectors from the first multiple of 16 bytes on.
  // `loose` of its elements lie before and after those, and `loose_count` in all of the rows.
  Divisor loose;
  Index loose_count, row_terms;
  Offset row_vector_bytes;
};

// For `count` rows of `length` elements that follow each other. A block takes `block_rows`.
struct ShortSumArguments {
  const char* in;
  Span input;
  SumResults results;
  Index count, length, block_rows;
};

// Sampling along one axis: resized pixel i is at (i + centre) * scale - shift in the original
// image.
struct ResizedAxis {
  float scale, centre, shift;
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
  ResizedAxis y, x;
};

// For pixels that are not whole vectors. A block writes one tile of an image, and the box counts
// tiles. Each warp has rows of its own.
struct ResizeTileArguments {
  ResizeArguments box;  // Its `out` is at the first sample, and its channels are a whole pixel's.
  Span input;
  int tile_columns;
};
// The rows of the gradient's tile, and the most elements in one.
constexpr int kGradientTileRows = kBlockWarps, kGradientTileElements = 2 * kBlockThreads;
// The most units in a row of a resized tile, and bytes in the original row that it is made from.
constexpr int kResizeTileUnits = 1024, kResizeSourceBytes = 1024;
// The bytes of a row's terms that the gradient holds at once.
constexpr int kGradientTermBytes = 3072;

enum class Combine : int { kAssign, kAdd, kSubtract, kMultiply, kDivide, kMin, kMax };

// Moves the units of the box [batch, outer, entries, inner], between a dense array and the place in
// a table that the entry's indices name. The pointers are at the box's start. `size` ends with the
// threads that share an entry's `inner` units, and `count` is of all threads.
struct IndexedArguments {
  char *table, *dense;
  const char* indices;
  Index count, inner;
  Divisor size[4];
  Offset table_stride[4], dense_stride[4], index_stride[4];
  int depth;
  bool wide_indices, wraps;
  Combine combine;
  Offset bound[kMaxAxes], step[kMaxAxes];  // Of the table's axis that each index runs along.
  // Where entries start anywhere, the units are the chunks that `entry_bytes` can touch.
  Offset entry_bytes;
  Span input;
};

// Diagonals `low` to `high` of matrices, and how they lie in a packed [diagonals, longest] array.
struct Band {
  Offset height, width, low, high, longest;
  bool upper_left, lower_left;  // Whether the diagonals above, or below, start their packed rows.
};

// A thread writes one element, or one vector, of the contiguous box [batch, rows, columns].
struct BandArguments {
  const char* inside;
  char* out;
  Index count;
  Divisor rows, columns;
  Offset first_batch, first_row, first_column;
  Band band;
  bool packed;          // Whether `inside` is packed, where the output is not.
  const char* outside;  // The other elements.
  Offset outside_stride;
};

struct RangeArguments {
  void* out;
  Index count;
  Offset first;
  alignas(8) char start[8], delta[8];
};

// Batch normalization's passes over a box of [outer, channels, inner], at whose start the pointers
// are. Its sizes count vectors, and `count` is outer * inner. With c the channel, d = x - mean[c],
// and g the gradient where `activated` is positive:
struct ChannelArguments {
  const void *x, *gradient, *activated, *addend;  // All but `x` may be null.
  const float* mean;
  Index count;
  Divisor channels, inner, lanes;
  // one kernel adds up g and g * d, or d and d * d, into [lanes, 2, all_channels],
  float* sums;
  Offset all_channels;
  // and one writes gradient_factor[c] * g + deviation_factor[c] * d + constant[c] + addend, and
  // perhaps g itself.
  const float *gradient_factor, *deviation_factor, *constant;
  void *out, *gradient_out;
  bool rectifies;
};

}  // namespace tf_int64::device
