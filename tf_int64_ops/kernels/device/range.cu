// Arithmetic sequences, by TensorFlow's formula: the position is converted before it is multiplied.
#include "numbers.cuh"

namespace tf_int64::device {

template <class T>
__device__ __forceinline__ void Range(const RangeArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  T start, delta;
  memcpy(&start, a.start, sizeof start);
  memcpy(&delta, a.delta, sizeof delta);
  const T steps = T::From(a.first + position);
  static_cast<T*>(a.out)[position] = T::From(start.Widen() + steps.Widen() * delta.Widen());
}

}  // namespace tf_int64::device

TF_INT64_KERNEL(range_f16, RangeArguments, Range<Float16>)
TF_INT64_KERNEL(range_bf16, RangeArguments, Range<Bfloat16>)
TF_INT64_KERNEL(range_f32, RangeArguments, Range<Float32>)
TF_INT64_KERNEL(range_f64, RangeArguments, Range<Float64>)
TF_INT64_KERNEL(range_s64, RangeArguments, Range<Native<long long>>)
