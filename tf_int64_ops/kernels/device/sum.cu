// Sums over any axes. The order of the terms is fixed, so the result is deterministic.
#include "staging.cuh"

namespace tf_int64::device {

// The bytes from `at` to the next multiple of `kAlignment`.
template <int kAlignment>
__device__ __forceinline__ int GapAfter(const char* at) {
  return -LeadOf<kAlignment>(at) & (kAlignment - 1);
}

// With `kRealigns`, each vector is the first aligned one from its place on.
template <class T, int kCount, bool kRealigns, bool kSquares>
__device__ __forceinline__ Sums<T, kCount> AddUp(const SumArguments& a, const char* in, Index first,
                                                 Index step) {
  constexpr int kAlignment = kRealigns ? kVectorBytes : 1;
  Sums<T, kCount> sums;
  // The usual case needs no division.
  if (a.terms.rank == 1 && a.terms.stride[0].in % kAlignment == 0) {
    const Offset stride = a.terms.stride[0].in, jump = step * stride;
    in += GapAfter<kAlignment>(in) + first * stride;
#pragma unroll 4
    for (Index term = first; term < a.term_count; term += step, in += jump) sums.Add(in, kSquares);
  } else {
#pragma unroll 2
    for (Index term = first; term < a.term_count; term += step) {
      const char* at = in + a.terms(term).in;
      sums.Add(at + GapAfter<kAlignment>(at), kSquares);
    }
  }
  return sums;
}

template <class T, int kCount, bool kRealigns = false>
__device__ __forceinline__ Sums<T, kCount> AddTerms(const SumArguments& a, const char* in,
                                                    Index first, Index step) {
  return a.results.squares ? AddUp<T, kCount, kRealigns, true>(a, in, first, step)
                           : AddUp<T, kCount, kRealigns, false>(a, in, first, step);
}

// The elements of rows that their vectors leave out.
template <class T>
__device__ __forceinline__ Sums<T, 1> AddLoose(const SumArguments& a, const char* in, Index first,
                                               Index step) {
  Sums<T, 1> sum;
#pragma unroll 1
  for (Index term = first; term < a.loose_count; term += step) {
    Index row = term;
    const int at = a.loose.Split(row) * sizeof(T);
    const char* start = in + a.terms(row * a.row_terms).in;
    sum.Add(start + at + (at < GapAfter<kVectorBytes>(start) ? 0 : a.row_vector_bytes),
            a.results.squares);
  }
  return sum;
}

template <class T, int kCount>
__device__ __forceinline__ void StoreSums(const SumResults& a, Index position,
                                          Sums<T, kCount> sums) {
  const Offset first = Offset{position} * kCount;
  if (a.root) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums.at[i] = sqrt(sums.at[i]);
  }
  if constexpr (sizeof(T) == 8) {
    sums.StoreTo(static_cast<Float64*>(a.out) + first, a.scale);
  } else if (a.out_type == Type::kFloat32) {
    sums.StoreTo(static_cast<Float32*>(a.out) + first, a.scale);
  } else if (a.out_type == Type::kFloat16) {
    sums.StoreTo(static_cast<Float16*>(a.out) + first, a.scale);
  } else {
    sums.StoreTo(static_cast<Bfloat16*>(a.out) + first, a.scale);
  }
}

// The innermost axis is kept: a thread owns a vector of results.
template <class T, int kCount>
__device__ __forceinline__ void SumColumns(const SumArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  Index slice = position;
  const Index kept = a.kept_count.Split(slice);
  if (slice >= a.slices) return;
  StoreSums(a.results, position, AddTerms<T, kCount>(a, a.in + a.kept(kept).in, slice, a.slices));
}

// The innermost axis is summed: neighbouring lanes share one result.
template <class T, int kCount>
__device__ __forceinline__ void SumRows(const SumArguments& a) {
  const Index thread = blockIdx.x * kBlockThreads + threadIdx.x;
  const Index lanes = 1u << a.log_lanes, lane = thread & (lanes - 1),
              position = thread >> a.log_lanes;
  Index slice = position;
  const Index kept = a.kept_count.Split(slice);
  Sums<T, 1> total;
  if (slice < a.slices) {
    constexpr bool kInVectors = kCount > 1;
    const char* in = a.in + a.kept(kept).in;
    const Index first = slice * lanes + lane, step = a.slices * lanes;
    const auto sums = AddTerms<T, kCount, kInVectors>(a, in, first, step);
    if constexpr (kInVectors) total = AddLoose<T>(a, in, first, step);
#pragma unroll
    for (int i = 0; i < kCount; ++i) total.at[0] += sums.at[i];
  }
  for (Index by = lanes / 2; by; by /= 2) total.at[0] += __shfl_xor_sync(~0u, total.at[0], by);
  if (slice < a.slices && lane == 0) StoreSums(a.results, position, total);
}

// For short rows that start anywhere: a block stages some, and a thread adds up whole ones.
template <class T>
__device__ __forceinline__ void SumShortRows(const ShortSumArguments& a) {
  const Index first = blockIdx.x * a.block_rows, rows = min(a.block_rows, a.count - first);
  const Index row_bytes = a.length * sizeof(T);
  const char* in = a.in + Offset{first} * row_bytes;
  StageRun(LaunchShared(), in, rows * row_bytes, threadIdx.x, kBlockThreads, a.input);
  AwaitStaged();
#pragma unroll 1
  for (Index row = threadIdx.x; row < rows; row += kBlockThreads) {
    const char* terms = LaunchShared() + (LeadOf(in) + row * row_bytes);
    Sums<T, 1> sum;
#pragma unroll 4
    for (Index i = 0; i < a.length; ++i) sum.Add(terms + i * sizeof(T), a.results.squares);
    StoreSums(a.results, first + row, sum);
  }
}

}  // namespace tf_int64::device

#define SUMS(name, T, count)                                                        \
  TF_INT64_KERNEL(sum_columns_##name##x##count, SumArguments, SumColumns<T, count>) \
  TF_INT64_KERNEL(sum_rows_##name##x##count, SumArguments, SumRows<T, count>)
TF_INT64_FOR_EACH_REAL(SUMS)

#define SHORT_SUMS(name, T) \
  TF_INT64_KERNEL(sum_short_rows_##name, ShortSumArguments, SumShortRows<T>)
SHORT_SUMS(f16, Float16)
SHORT_SUMS(bf16, Bfloat16)
SHORT_SUMS(f32, Float32)
SHORT_SUMS(f64, Float64)
