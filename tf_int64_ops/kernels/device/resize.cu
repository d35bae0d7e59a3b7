// Nearest-neighbour resize of [batch, rows, columns, channels], and its gradient.
#include "copy_units.cuh"

namespace tf_int64::device {

// TensorFlow's choice, to the bit: it computes in float32.
__device__ __forceinline__ int Nearest(const NearestAxis& axis, int resized) {
  const float at = (static_cast<float>(resized) + axis.centre) * axis.scale;
  return min(static_cast<int>(axis.rounds ? roundf(at) : floorf(at)), axis.original - 1);
}

// The first resized index whose nearest is `original` or later. Nearest never decreases, so a
// guess by division is corrected by stepping.
__device__ __forceinline__ int FirstReaching(const NearestAxis& axis, int original) {
  if (original == 0) return 0;
  if (original == axis.original) return axis.resized;
  const float guess = __fdividef(original - (axis.rounds ? 0.5f : 0.f), axis.scale) - axis.centre;
  int at = max(0, min(__float2int_ru(guess), axis.resized));
  while (at > 0 && Nearest(axis, at - 1) >= original) --at;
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

template <int kBytes>
__device__ __forceinline__ void Resize(const ResizeArguments& a) {
  CopyUnits<kBytes>(a.in, a.out, a.count, [&](Index position) {
    const Pixel p = Locate<kBytes>(a, position);
    return Offsets{
        p.in + Nearest(a.y, p.row) * a.in_row_stride + Nearest(a.x, p.column) * a.in_column_stride,
        Offset{position} * kBytes};
  });
}

// Each original pixel gathers the resized ones that were copied from it: no atomics are needed.
template <class T, int kCount>
__device__ __forceinline__ void ResizeGradient(const ResizeArguments& a) {
  constexpr int kBytes = sizeof(T) * kCount;
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Pixel p = Locate<kBytes>(a, position);
  const int top = FirstReaching(a.y, p.row), rows = FirstReaching(a.y, p.row + 1) - top;
  const int left = FirstReaching(a.x, p.column), columns = FirstReaching(a.x, p.column + 1) - left;
  const char* row = a.in + p.in + top * a.in_row_stride + left * a.in_column_stride;
  Sums<T, kCount> total;
  for (int y = 0; y < rows; ++y, row += a.in_row_stride) {
    Sums<T, kCount> sums;  // Summing by rows keeps the rounding error of a wide window small.
    const char* in = row;
#pragma unroll 4
    for (int x = 0; x < columns; ++x, in += a.in_column_stride) sums.Add(in);
#pragma unroll
    for (int i = 0; i < kCount; ++i) total.at[i] += sums.at[i];
  }
  total.StoreTo(reinterpret_cast<T*>(a.out) + Offset{position} * kCount);
}

}  // namespace tf_int64::device

#define RESIZE(bytes) TF_INT64_KERNEL(resize_##bytes, ResizeArguments, Resize<bytes>)
RESIZE(1)
RESIZE(2)
RESIZE(4)
RESIZE(8)
RESIZE(16)

#define GRADIENT(name, T, count) \
  TF_INT64_KERNEL(resize_gradient_##name##x##count, ResizeArguments, ResizeGradient<T, count>)
TF_INT64_FOR_EACH_REAL(GRADIENT)
