// Batch normalization's passes over its tensors. ChannelArguments gives the formulas.
#include "numbers.cuh"

namespace tf_int64::device {

// A thread keeps to one vector's channels, and as one of their lanes takes every `lanes`-th such
// vector. Neighbouring threads read neighbouring vectors in either layout. A vector has `kCount`
// elements, of `kChannels` channels: as many, or one.
template <class T, int kCount, int kChannels>
struct Lane {
  using Values = Vector<float, kCount>;
  using OfChannels = Vector<float, kChannels>;

  __device__ explicit Lane(const ChannelArguments& arguments) : a(arguments) {
    Index thread = blockIdx.x * kBlockThreads + threadIdx.x;
    idle = thread >= a.channels.value * a.lanes.value;
    const bool planar = a.inner.value > 1;
    const Index minor = (planar ? a.lanes : a.channels).Split(thread);
    channel = planar ? thread : minor;
    lane = planar ? minor : thread;
  }

  __device__ Index Position(Index term) const {
    const Index inner = a.inner.Split(term);
    return (term * a.channels.value + channel) * a.inner.value + inner;
  }

  __device__ OfChannels Own(const float* array) const {
    OfChannels own{};
    if (array) own = reinterpret_cast<const OfChannels*>(array)[channel];
    return own;
  }

  __device__ static Values Read(const void* array, Index position) {
    const auto narrow =
        Load<Vector<T, kCount>>(static_cast<const Vector<T, kCount>*>(array) + position);
    Values wide;
#pragma unroll
    for (int i = 0; i < kCount; ++i) wide.at[i] = narrow.at[i].Widen();
    return wide;
  }

  __device__ static void Write(void* array, Index position, const Values& wide) {
    Vector<T, kCount> narrow;
#pragma unroll
    for (int i = 0; i < kCount; ++i) narrow.at[i] = T::From(wide.at[i]);
    Store(static_cast<Vector<T, kCount>*>(array) + position, narrow);
  }

  __device__ Values Deviations(const OfChannels& mean, Index position) const {
    Values d = Read(a.x, position);
#pragma unroll
    for (int i = 0; i < kCount; ++i) d.at[i] -= mean.at[i % kChannels];
    return d;
  }

  __device__ Values Gradient(Index position) const {
    Values g = Read(a.gradient, position);
    if (!a.activated) return g;
    const Values activated = Read(a.activated, position);
#pragma unroll
    for (int i = 0; i < kCount; ++i) g.at[i] = activated.at[i] > 0 ? g.at[i] : 0;
    return g;
  }

  // Each launch adds to the sums of the one before.
  __device__ void Sum() const {
    if (idle) return;
    const OfChannels mean = Own(a.mean);
    Values first{}, second{};
#pragma unroll 2
    for (Index term = lane; term < a.count; term += a.lanes.value) {
      const Index position = Position(term);
      const Values d = Deviations(mean, position), g = a.gradient ? Gradient(position) : d;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        first.at[i] += g.at[i];
        second.at[i] += g.at[i] * d.at[i];
      }
    }
    float* sums = a.sums + 2 * a.all_channels * lane;
    AddTo(sums, first);
    AddTo(sums + a.all_channels, second);
  }

  __device__ void AddTo(float* sums, const Values& terms) const {
    OfChannels total = Own(sums);
#pragma unroll
    for (int i = 0; i < kCount; ++i) total.at[i % kChannels] += terms.at[i];
    reinterpret_cast<OfChannels*>(sums)[channel] = total;
  }

  __device__ void Map() const {
    if (idle) return;
    const OfChannels mean = Own(a.mean), gradient_factor = Own(a.gradient_factor),
                     deviation_factor = Own(a.deviation_factor);
    const OfChannels constant = Own(a.constant);
    for (Index term = lane; term < a.count; term += a.lanes.value) {
      const Index position = Position(term);
      Values result, d{}, g{}, addend{};
      if (a.deviation_factor) d = Deviations(mean, position);
      if (a.gradient) g = Gradient(position);
      if (a.addend) addend = Read(a.addend, position);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int c = i % kChannels;
        const float sum = constant.at[c] + deviation_factor.at[c] * d.at[i] +
                          gradient_factor.at[c] * g.at[i] + addend.at[i];
        result.at[i] = a.rectifies && sum < 0 ? 0 : sum;
      }
      if (a.gradient_out) Write(a.gradient_out, position, g);
      Write(a.out, position, result);
    }
  }

  const ChannelArguments& a;
  Index channel, lane;
  bool idle;
};

template <class T, int kCount, int kChannels>
__device__ __forceinline__ void ChannelSums(const ChannelArguments& a) {
  Lane<T, kCount, kChannels>(a).Sum();
}

template <class T, int kCount, int kChannels>
__device__ __forceinline__ void ChannelMap(const ChannelArguments& a) {
  Lane<T, kCount, kChannels>(a).Map();
}

}  // namespace tf_int64::device

#define FORM(name, T, count, channels)                                          \
  TF_INT64_KERNEL(channel_sums_##name##x##count##x##channels, ChannelArguments, \
                  ChannelSums<T, count, channels>)                              \
  TF_INT64_KERNEL(channel_map_##name##x##count##x##channels, ChannelArguments,  \
                  ChannelMap<T, count, channels>)
#define CHANNELS(name, T, count) \
  FORM(name, T, 1, 1) FORM(name, T, count, 1) FORM(name, T, count, count)
CHANNELS(f16, Float16, 8)
CHANNELS(bf16, Bfloat16, 8)
CHANNELS(f32, Float32, 4)
