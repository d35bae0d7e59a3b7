// Batch normalization's passes over its tensors. ChannelArguments gives the formulas.
#include "numbers.cuh"

namespace tf_int64::device {

template <class T>
__device__ __forceinline__ float At(const void* array, Index position) {
  return static_cast<const T*>(array)[position].Widen();
}

template <class T>
__device__ __forceinline__ float Gradient(const ChannelArguments& a, Index position) {
  return !a.activated || At<T>(a.activated, position) > 0 ? At<T>(a.gradient, position) : 0;
}

// A lane of a channel takes every `lanes`-th of its elements. Neighbouring threads read
// neighbouring elements in either layout. Each launch adds to the sums of the one before.
template <class T>
__device__ __forceinline__ void ChannelSums(const ChannelArguments& a) {
  Index thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread >= a.channels.value * a.lanes.value) return;
  const bool planar = a.inner.value > 1;
  const Index minor = (planar ? a.lanes : a.channels).Split(thread);
  const Index channel = planar ? thread : minor, lane = planar ? minor : thread;
  const float mean = a.mean[channel];
  float first = 0, second = 0;
#pragma unroll 4
  for (Index term = lane; term < a.count; term += a.lanes.value) {
    Index outer = term;
    const Index inner = a.inner.Split(outer);
    const Index position = (outer * a.channels.value + channel) * a.inner.value + inner;
    const float d = At<T>(a.x, position) - mean, g = a.gradient ? Gradient<T>(a, position) : d;
    first += g, second += g * d;
  }
  float* sums = a.sums + 2 * a.all_channels * lane + channel;
  sums[0] += first, sums[a.all_channels] += second;
}

template <class T>
__device__ __forceinline__ void ChannelMap(const ChannelArguments& a) {
  const Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  Index rest = position;
  a.inner.Split(rest);
  const Index channel = a.channels.Split(rest);
  float result = a.constant[channel];
  if (a.of_d) result += a.of_d[channel] * (At<T>(a.x, position) - a.mean[channel]);
  if (a.gradient) {
    const float g = Gradient<T>(a, position);
    result += a.of_g[channel] * g;
    if (a.gradient_out) static_cast<T*>(a.gradient_out)[position] = T::From(g);
  }
  if (a.addend) result += At<T>(a.addend, position);
  static_cast<T*>(a.out)[position] = T::From(a.rectifies && result < 0 ? 0 : result);
}

}  // namespace tf_int64::device

#define CHANNELS(name, T)                                                \
  TF_INT64_KERNEL(channel_sums_##name, ChannelArguments, ChannelSums<T>) \
  TF_INT64_KERNEL(channel_map_##name, ChannelArguments, ChannelMap<T>)
CHANNELS(f16, Float16)
CHANNELS(bf16, Bfloat16)
CHANNELS(f32, Float32)
