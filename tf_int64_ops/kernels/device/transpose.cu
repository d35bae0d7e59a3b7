// Copies between views that are contiguous along different axes, through tiles in shared memory.
#include "staging.cuh"

namespace tf_int64::device {

// A block's tile: its number along each axis, and where those axes start.
struct Tile {
  __device__ explicit Tile(const TileGrid& grid) {
    Index position = blockIdx.x >> grid.log_group;
    const Index in_group = blockIdx.x - (position << grid.log_group);
    a = grid.along_a.Split(position);
    b = (grid.groups.Split(position) << grid.log_group) + in_group;
    batch = grid.batch(position);
  }

  Offset a, b;
  Offsets batch;
};

// Reads a tile along axis a and writes it along axis b, so that both are coalesced.
template <int kBytes, int kCount>
__device__ __forceinline__ void Transpose(const TransposeArguments& a) {
  using Units = Vector<Unit<kBytes>, kCount>;
  constexpr int kElements = kTileElements<kBytes>;
  constexpr int kPadding = kBytes < 4 ? 4 / kBytes : 1;  // Moves each row on by one bank.
  constexpr int kStep = kBlockThreads * kCount;
  __shared__ Unit<kBytes> tile[kElements + kElements / kMinTileSide * kPadding];

  const Tile own(a.grid);
  const Offset first_a = own.a << a.log_tile_a, first_b = own.b << a.log_tile_b;
  if (first_b >= a.size_b) return;
  const char* in = a.in + own.batch.in + first_b * a.in_stride_b + first_a * kBytes;
  char* out = a.out + own.batch.out + first_a * a.out_stride_a + first_b * kBytes;
  const Index tile_a = 1u << a.log_tile_a, tile_b = 1u << a.log_tile_b, pitch = tile_a + kPadding;
  const Index size_a = min(a.size_a - first_a, Offset{tile_a});
  const Index size_b = min(a.size_b - first_b, Offset{tile_b});

#pragma unroll
  for (int start = 0; start < kElements; start += kStep) {
    const Index at = start + threadIdx.x * kCount, i = at & (tile_a - 1), j = at >> a.log_tile_a;
    if (i >= size_a || j >= size_b) continue;
    const auto units = LoadWithLine<Units>(in + j * a.in_stride_b + i * kBytes);
#pragma unroll
    for (int k = 0; k < kCount; ++k) tile[j * pitch + i + k] = units.at[k];
  }
  __syncthreads();
#pragma unroll
  for (int start = 0; start < kElements; start += kStep) {
    const Index at = start + threadIdx.x * kCount, j = at & (tile_b - 1), i = at >> a.log_tile_b;
    if (i >= size_a || j >= size_b) continue;
    Units units;
#pragma unroll
    for (int k = 0; k < kCount; ++k) units.at[k] = tile[(j + k) * pitch + i];
    Store(out + i * a.out_stride_a + j * kBytes, units);
  }
}

// Where a block's tile starts along each axis, and where those axes start.
struct Corner {
  __device__ explicit Corner(const OddTransposeArguments& arguments) {
    const Tile own(arguments.grid);
    a = arguments.first_a + own.a * arguments.tile_a.value;
    b = arguments.first_b + own.b * arguments.tile_b.value;
    batch = own.batch;
  }

  Offset a, b;
  Offsets batch;
};

// Rows of the input in shared memory. Each is as far past a multiple of 16 bytes as it is in the
// input, so both the loads and the stores are of whole chunks.
template <int kBytes>
class Staged {
 public:
  __device__ Staged(const OddTransposeArguments& a, const char* in, Index rows, int bytes)
      : a_(a), lead_(LeadOf(in)) {
    if (a.dense_input) {
      bytes *= rows;
      rows = 1;
    }
#pragma unroll 1
    for (int position = rows * a.in_chunks.value - 1 - threadIdx.x; position >= 0;
         position -= kBlockThreads) {
      Index row = position;
      const int chunk = a.in_chunks.Split(row);
      const char* start = in + row * a.in_stride_b;
      const int at = chunk * kVectorBytes - LeadOf(start);
      // An aligned row takes its spare chunk too, which keeps the lanes of a warp together.
      if (at <= bytes) StageChunk(Place(row, at), start + at, a.input);
    }
    AwaitStaged();
  }

  __device__ Unit<kBytes> At(Index row, Index column) const {
    return Load<Unit<kBytes>>(Place(row, column * kBytes));
  }

 private:
  __device__ char* Place(Index row, int byte) const {
    return LaunchShared() +
           (lead_ + byte + row * a_.pitch + row / (kVectorBytes / kBytes) * a_.gap);
  }

  const OddTransposeArguments& a_;
  const Index lead_;
};

// Each row of the output's tile moves back to the start of its sector, so that a block writes only
// whole sectors. The tile therefore also needs up to a sector's worth of earlier input rows.
template <int kBytes>
__device__ __forceinline__ void OddTranspose(const OddTransposeArguments& a) {
  const Corner corner(a);
  const int earlier = corner.b ? kSectorBytes / kBytes : 0;
  const Offset first_b = corner.b - earlier;
  if (first_b >= a.size_b) return;
  const int count_a = min(a.size_a - corner.a, Offset{a.tile_a.value});
  const int count_b = min(a.size_b - first_b, Offset{a.tile_b.value + earlier});
  const char* in = a.in + corner.batch.in + first_b * a.in_stride_b + corner.a * kBytes;
  char* out = a.out + corner.batch.out + corner.a * a.out_stride_a + first_b * kBytes;
  const Staged<kBytes> tile(a, in, count_b, count_a * kBytes);
#pragma unroll 1
  for (Index position = threadIdx.x; position < count_a * a.out_chunks.value;
       position += kBlockThreads) {
    Index i = position;
    const int chunk = a.out_chunks.Split(i);
    char* row = out + i * a.out_stride_a;
    const int first =
        earlier + chunk * (kVectorBytes / kBytes) - LeadOf<kSectorBytes>(row) / kBytes;
    ComposeChunk<Unit<kBytes>>(row, count_b, first, [&](Index j) { return tile.At(j, i); });
  }
}

// For a short axis b, of which a tile holds all: the output's tile is one run.
template <int kBytes>
__device__ __forceinline__ void Interleave(const OddTransposeArguments& a) {
  const Corner corner(a);
  const int count_a = min(a.size_a - corner.a, Offset{a.tile_a.value});
  const char* in = a.in + corner.batch.in + corner.a * kBytes;
  char* out = a.out + corner.batch.out + corner.a * a.out_stride_a;
  const Staged<kBytes> tile(a, in, a.tile_b.value, count_a * kBytes);
  ComposeRun<Unit<kBytes>>(out, count_a * a.tile_b.value, threadIdx.x, kBlockThreads, [&](Index i) {
    const Index j = a.tile_b.Split(i);
    return tile.At(j, i);
  });
}

}  // namespace tf_int64::device

// An access is one element, 8 bytes or 16 bytes.
#define TRANSPOSE(bytes, count) \
  TF_INT64_KERNEL(transpose_##bytes##x##count, TransposeArguments, Transpose<bytes, count>)
TRANSPOSE(1, 1)
TRANSPOSE(1, 8)
TRANSPOSE(1, 16)
TRANSPOSE(2, 1)
TRANSPOSE(2, 4)
TRANSPOSE(2, 8)
TRANSPOSE(4, 1)
TRANSPOSE(4, 2)
TRANSPOSE(4, 4)
TRANSPOSE(8, 1)
TRANSPOSE(8, 2)
TRANSPOSE(16, 1)

#define ODD_TRANSPOSES(bytes)                                                        \
  TF_INT64_KERNEL(odd_transpose_##bytes, OddTransposeArguments, OddTranspose<bytes>) \
  TF_INT64_KERNEL(interleave_##bytes, OddTransposeArguments, Interleave<bytes>)
ODD_TRANSPOSES(1)
ODD_TRANSPOSES(2)
ODD_TRANSPOSES(4)
ODD_TRANSPOSES(8)
