// Nearest-neighbour resize of [batch, rows, columns, channels].
#include "copy_units.cuh"
#include "sampling.cuh"
#include "staging.cuh"

namespace tf_int64::device {

template <int kBytes>
__device__ __forceinline__ void Resize(const ResizeArguments& a) {
  CopyUnits<kBytes>(a.in, a.out, a.count, [&](Index position) {
    const Pixel p = Locate<kBytes>(a, position);
    return Offsets{
        p.in + Nearest(a.y, p.row) * a.in_row_stride + Nearest(a.x, p.column) * a.in_column_stride,
        Offset{position} * kBytes};
  });
}

// For pixels that are not whole vectors. Each warp stages the original rows of its resized ones,
// and all rows share one table of where each of their units comes from.
template <int kBytes>
__device__ __forceinline__ void ResizeTile(const ResizeTileArguments& arguments) {
  constexpr int kCount = kVectorBytes / kBytes;
  __shared__ alignas(kVectorBytes) char staged[kResizeTileRows][kResizeSourceBytes + kVectorBytes];
  // Unit `kCount * (c - 1) + i` has its source at [i][c], so each is there twice. Wherever a chunk
  // starts, its sources are then in one column, and those that a warp reads at once in one row.
  __shared__ unsigned short sources[2 * kCount][kResizeTileUnits / kCount + 4];
  const ResizeArguments& a = arguments.box;
  const ImageTile tile(arguments, kResizeTileRows, a.y.resized, a.x.resized);
  const int pixel_bytes = a.in_column_stride, units = tile.columns * a.channels.value;
  const int first = Nearest(a.x, tile.left);
  const int bytes = (Nearest(a.x, tile.left + tile.columns - 1) + 1 - first) * pixel_bytes;
#pragma unroll 1
  for (Index unit = threadIdx.x; unit < units; unit += kBlockThreads) {
    Index column = unit;
    const Index channel = a.channels.Split(column);
    sources[unit % kCount][unit / kCount + 1] = sources[kCount + unit % kCount][unit / kCount] =
        (Nearest(a.x, tile.left + column) - first) * pixel_bytes + channel * kBytes;
  }
  const int warp = threadIdx.x / kWarpLanes, lane = threadIdx.x % kWarpLanes;
  const auto original = [&](int row) {
    return tile.in + first * a.in_column_stride + Nearest(a.y, tile.top + row) * a.in_row_stride;
  };
#pragma unroll 1
  for (int row = warp; row < tile.rows; row += kBlockWarps)
    StageRun(staged[row], original(row), bytes, lane, kWarpLanes, arguments.input);
  AwaitStaged();
#pragma unroll 1
  for (int row = warp; row < tile.rows; row += kBlockWarps) {
    const char* in = staged[row] + LeadOf(original(row));
    char* out = a.out + (tile.first_pixel + Offset{row} * a.x.resized) * pixel_bytes;
    const int lead = LeadOf(out) / kBytes;
#pragma unroll 1
    for (int chunk = lane; chunk * kCount < lead + units; chunk += kWarpLanes) {
      const int start = chunk * kCount - lead;
      ComposeChunk<Unit<kBytes>>(out, units, start, [&](int unit) {
        return Load<Unit<kBytes>>(in + sources[kCount - lead + (unit - start)][chunk]);
      });
    }
  }
}

}  // namespace tf_int64::device

#define RESIZE(bytes) TF_INT64_KERNEL(resize_##bytes, ResizeArguments, Resize<bytes>)
RESIZE(1)
RESIZE(2)
RESIZE(4)
RESIZE(8)
RESIZE(16)

#define RESIZE_TILE(bytes) \
  TF_INT64_KERNEL(resize_tile_##bytes, ResizeTileArguments, ResizeTile<bytes>)
RESIZE_TILE(1)
RESIZE_TILE(2)
RESIZE_TILE(4)
RESIZE_TILE(8)
