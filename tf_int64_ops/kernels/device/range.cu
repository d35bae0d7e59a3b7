// Arithmetic sequences, by TensorFlow's formula: the position is converted before it is multiplied.
#include "numbers.cuh"

namespace tf_int64::device {

template <class T>
__device__ __forceinline__ void Range(const RangeArguments& a) {
  constexpr int kCount = kVectorBytes / sizeof(T);
  const Index position = (blockIdx.x * kBlockThreads + threadIdx.x) * kCount;
  T start, delta;
  memcpy(&start, a.start, sizeof start);
  memcpy(&delta, a.delta, sizeof delta);
  Vector<T, kCount> terms;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const T steps = T::From(a.first + position + i);
    terms.at[i] = T::From(start.Widen() + steps.Widen() * delta.Widen());
  }
  T* const out = static_cast<T*>(a.out) + position;
  if (position + kCount <= a.count && reinterpret_cast<unsigned long long>(out) % kVectorBytes == 0)
    return Store(out, terms);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (position + i < a.count) out[i] = terms.at[i];
  }
}

}  // namespace tf_int64::device

TF_INT64_KERNEL(range_bf16, RangeArguments, Range<Bfloat16>)
TF_INT64_KERNEL(range_f32, RangeArguments, Range<Float32>)
TF_INT64_KERNEL(range_f64, RangeArguments, Range<Float64>)
TF_INT64_KERNEL(range_s64, RangeArguments, Range<Native<long long>>)
