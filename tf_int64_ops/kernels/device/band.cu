// Moves the diagonals of matrices between their dense and their packed form.
#include "copy_units.cuh"

namespace tf_int64::device {

// All that a kernel reads is placed by its distance from `inside`.
__device__ __forceinline__ Offset ToOutside(const BandArguments& a) {
  return reinterpret_cast<Offset>(a.outside) - reinterpret_cast<Offset>(a.inside);
}

struct Cell {
  Offset batch, row, column;
};

__device__ __forceinline__ Cell Locate(const BandArguments& a, Index position) {
  const Offset column = a.first_column + a.columns.Split(position);
  const Offset row = a.first_row + a.rows.Split(position);
  return {a.first_batch + position, row, column};
}

__device__ __forceinline__ Offset Length(const Band& band, Offset diagonal) {
  return min(band.height + min(diagonal, 0ll), band.width - max(diagonal, 0ll));
}

// Where a diagonal starts in its packed row.
__device__ __forceinline__ Offset Indent(const Band& band, Offset diagonal) {
  const bool left = (diagonal >= 0 && band.upper_left) || (diagonal <= 0 && band.lower_left);
  return left ? 0 : band.longest - Length(band, diagonal);
}

// Where a matrix's element comes from, in bytes from `inside`.
template <int kBytes>
__device__ __forceinline__ Offset SourceOf(const BandArguments& a, const Cell& at) {
  const Band& band = a.band;
  const Offset diagonal = at.column - at.row;
  const Offset flat = (at.batch * band.height + at.row) * band.width + at.column;
  if (diagonal < band.low || diagonal > band.high) return ToOutside(a) + flat * a.outside_stride;
  if (!a.packed) return flat * kBytes;
  const Offset row = at.batch * (band.high - band.low + 1) + band.high - diagonal;
  return (row * band.longest + min(at.row, at.column) + Indent(band, diagonal)) * kBytes;
}

template <int kBytes>
__device__ __forceinline__ void WriteMatrices(const BandArguments& a) {
  CopyUnits<kBytes>(a.inside, a.out, a.count, [&](Index position) {
    return Offsets{SourceOf<kBytes>(a, Locate(a, position)), Offset{position} * kBytes};
  });
}

// For aligned rows. Only a vector on the band's edge, or in a packed band, goes element by element.
template <int kBytes>
__device__ __forceinline__ void WriteMatrixVectors(const BandArguments& a) {
  constexpr int kCount = kVectorBytes / kBytes;
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  Cell at = Locate(a, position);
  at.column *= kCount;
  const Offset first = at.column - at.row, last = first + kCount - 1;
  const bool outside = last < a.band.low || first > a.band.high;
  Vector<Unit<kBytes>, kCount> units;
  if (outside && !a.outside_stride) {
    const auto padding = Load<Unit<kBytes>>(a.outside);
#pragma unroll
    for (int i = 0; i < kCount; ++i) units.at[i] = padding;
  } else if (outside || (!a.packed && first >= a.band.low && last <= a.band.high)) {
    units = Load<decltype(units)>(a.inside + SourceOf<kBytes>(a, at));
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i, ++at.column)
      units.at[i] = Load<Unit<kBytes>>(a.inside + SourceOf<kBytes>(a, at));
  }
  Store(a.out + Offset{position} * kVectorBytes, units);
}

template <int kBytes>
__device__ __forceinline__ void WriteDiagonals(const BandArguments& a) {
  CopyUnits<kBytes>(a.inside, a.out, a.count, [&](Index position) {
    const Band& band = a.band;
    const Cell at = Locate(a, position);
    const Offset diagonal = band.high - at.row, to = Offset{position} * kBytes;
    const Offset along = at.column - Indent(band, diagonal);
    if (along < 0 || along >= Length(band, diagonal)) return Offsets{ToOutside(a), to};
    const Offset row = at.batch * band.height + along - min(diagonal, 0ll);
    return Offsets{(row * band.width + along + max(diagonal, 0ll)) * kBytes, to};
  });
}

}  // namespace tf_int64::device

#define BAND(bytes)                                                      \
  TF_INT64_KERNEL(matrices_##bytes, BandArguments, WriteMatrices<bytes>) \
  TF_INT64_KERNEL(diagonals_##bytes, BandArguments, WriteDiagonals<bytes>)
#define NARROW_BAND(bytes) \
  BAND(bytes) TF_INT64_KERNEL(matrix_vectors_##bytes, BandArguments, WriteMatrixVectors<bytes>)
NARROW_BAND(1)
NARROW_BAND(2)
NARROW_BAND(4)
NARROW_BAND(8)
BAND(16)
