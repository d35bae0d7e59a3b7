// Nearest-neighbour resize of [batch, rows, columns, channels].
#include "copy_units.cuh"
#include "runs.cuh"
#include "sampling.cuh"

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
  __shared__ Chunk staged[kResizeTileRows][kResizeSourceBytes / kVectorBytes + 1];
  __shared__ unsigned short sources[kResizeTileUnits];
  const ResizeArguments& a = arguments.box;
  const ImageTile tile(arguments, kResizeTileRows, a.y.resized, a.x.resized);
  const int pixel_bytes = a.in_column_stride, units = tile.columns * a.channels.value;
  const int first = Nearest(a.x, tile.left);
  const int bytes = (Nearest(a.x, tile.left + tile.columns - 1) + 1 - first) * pixel_bytes;
#pragma unroll 1
  for (Index unit = threadIdx.x; unit < units; unit += kBlockThreads) {
    Index column = unit;
    const Index channel = a.channels.Split(column);
    sources[unit] = (Nearest(a.x, tile.left + column) - first) * pixel_bytes + channel * kBytes;
  }
  const int warp = threadIdx.x / kWarpLanes, lane = threadIdx.x % kWarpLanes;
  const auto original = [&](int row) {
    return tile.in + first * a.in_column_stride + Nearest(a.y, tile.top + row) * a.in_row_stride;
  };
#pragma unroll 1
  for (int row = warp; row < tile.rows; row += kBlockWarps) {
    const char* in = original(row);
    const int lead = LeadOf(in);
#pragma unroll 1
    for (int chunk = lane; chunk * kVectorBytes < lead + bytes; chunk += kWarpLanes)
      staged[row][chunk] = LoadChunk(in - lead + chunk * kVectorBytes, arguments.input);
  }
  __syncthreads();
#pragma unroll 1
  for (int row = warp; row < tile.rows; row += kBlockWarps) {
    const char* in = reinterpret_cast<char*>(staged[row]) + LeadOf(original(row));
    char* out = a.out + (tile.first_pixel + Offset{row} * a.x.resized) * pixel_bytes;
    ComposeRun<Unit<kBytes>>(out, units, lane, kWarpLanes,
                             [&](int unit) { return Load<Unit<kBytes>>(in + sources[unit]); });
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
