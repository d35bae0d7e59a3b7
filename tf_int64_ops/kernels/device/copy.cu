// Copies between two strided views.
#include "copy_units.cuh"

namespace tf_int64::device {

template <int kBytes>
__device__ __forceinline__ void Copy(const CopyArguments& a) {
  CopyUnits<kBytes>(a.in, a.out, a.count, [&](Index position) { return a.map(position); });
}

// Reads a tile along axis a and writes it along axis b, so that both are coalesced.
template <int kBytes, int kCount>
__device__ __forceinline__ void Transpose(const TransposeArguments& a) {
  using Units = Vector<Unit<kBytes>, kCount>;
  constexpr int kElements = kTileElements<kBytes>;
  constexpr int kPadding = kBytes < 4 ? 4 / kBytes : 1;  // Moves each row on by one bank.
  constexpr int kStep = kBlockThreads * kCount;
  __shared__ Unit<kBytes> tile[kElements + kElements / kMinTileSide * kPadding];

  Index position = blockIdx.x;
  const Offset first_a = Offset{a.tiles_a.Split(position)} << a.log_tile_a;
  const Offset first_b = Offset{a.tiles_b.Split(position)} << a.log_tile_b;
  const Offsets batch = a.batch(position);
  const char* in = a.in + batch.in + first_b * a.in_stride_b + first_a * kBytes;
  char* out = a.out + batch.out + first_a * a.out_stride_a + first_b * kBytes;
  const Index tile_a = 1u << a.log_tile_a, tile_b = 1u << a.log_tile_b, pitch = tile_a + kPadding;
  const Index size_a = min(a.size_a - first_a, Offset{tile_a});
  const Index size_b = min(a.size_b - first_b, Offset{tile_b});

#pragma unroll
  for (int start = 0; start < kElements; start += kStep) {
    const Index at = start + threadIdx.x * kCount, i = at & (tile_a - 1), j = at >> a.log_tile_a;
    if (i >= size_a || j >= size_b) continue;
    const auto units = Load<Units>(in + j * a.in_stride_b + i * kBytes);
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

}  // namespace tf_int64::device

#define COPY(bytes) TF_INT64_KERNEL(copy_##bytes, CopyArguments, Copy<bytes>)
COPY(1)
COPY(2)
COPY(4)
COPY(8)
COPY(16)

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
