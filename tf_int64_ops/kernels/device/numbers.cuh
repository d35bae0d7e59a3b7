// Element types, and the vectors in which they are loaded and stored.
#pragma once

#include "arguments.h"

namespace tf_int64::device {

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Vector {
  T at[kCount];
};

// An opaque unit that moves in one access.
template <int kBytes>
struct UnitOf;
#define TF_INT64_UNIT(bytes, T) \
  template <>                   \
  struct UnitOf<bytes> {        \
    using Type = T;             \
  }
TF_INT64_UNIT(1, unsigned char);
TF_INT64_UNIT(2, unsigned short);
TF_INT64_UNIT(4, unsigned);
TF_INT64_UNIT(8, uint2);
TF_INT64_UNIT(16, uint4);
template <int kBytes>
using Unit = typename UnitOf<kBytes>::Type;

template <class To, class From>
__device__ To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
__device__ T Load(const void* from) {
  const Unit<sizeof(T)> bits = *static_cast<const Unit<sizeof(T)>*>(from);
  return BitCast<T>(bits);
}

// From global memory whose neighbouring bytes will be read soon: the cache fetches the whole line.
template <class T>
__device__ T LoadWithLine(const void* from) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == kVectorBytes) {
    uint4 bits;
    asm volatile("ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(from));
    return BitCast<T>(bits);
  } else
#endif
    return Load<T>(from);
}

template <class T>
__device__ void Store(void* to, const T& value) {
  *static_cast<Unit<sizeof(T)>*>(to) = BitCast<Unit<sizeof(T)>>(value);
}

// Each real type has a `Wide` type, in which its sums are taken.
struct Float16 {
  using Wide = float;
  unsigned short bits;

  __device__ float Widen() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
  __device__ static Float16 From(float value) {
    Float16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
    return narrow;
  }
};

struct Bfloat16 {
  using Wide = float;
  unsigned short bits;

  __device__ float Widen() const { return __uint_as_float(unsigned{bits} << 16); }
  __device__ static Bfloat16 From(float value) {
    Bfloat16 narrow;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
#else
    const unsigned wide = __float_as_uint(value);
    narrow.bits = value != value ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
    return narrow;
  }
};

template <class T>
struct Native {
  using Wide = T;
  T value;

  __device__ T Widen() const { return value; }
  __device__ static Native From(T wide) { return {wide}; }
};
using Float32 = Native<float>;
using Float64 = Native<double>;

// `kCount` running sums.
template <class T, int kCount>
struct Sums {
  typename T::Wide at[kCount] = {};

  // A whole vector must be in global memory.
  __device__ void Add(const char* from, bool squares) {
    const auto terms = LoadWithLine<Vector<T, kCount>>(from);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto term = terms.at[i].Widen();
      at[i] += term * (squares ? term : 1);
    }
  }

  template <class In>
  __device__ void Add(const Vector<In, kCount>& terms, float weight) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) at[i] += terms.at[i].Widen() * weight;
  }

  __device__ void Add(const Sums& others, float weight) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) at[i] += others.at[i] * weight;
  }

  // `to` is aligned for a vector of `Out`, or to 16 bytes if that is less.
  template <class Out>
  __device__ void StoreTo(Out* to, typename T::Wide scale = 1) const {
    constexpr int kStep =
        sizeof(Out) * kCount <= kVectorBytes ? kCount : kVectorBytes / sizeof(Out);
#pragma unroll
    for (int first = 0; first < kCount; first += kStep) {
      Vector<Out, kStep> narrow;
#pragma unroll
      for (int i = 0; i < kStep; ++i) narrow.at[i] = Out::From(at[first + i] * scale);
      Store(to + first, narrow);
    }
  }
};

}  // namespace tf_int64::device

// The host finds a kernel by its name: `tf_int64_` and the parts of `name`.
#define TF_INT64_KERNEL(name, Arguments, ...)                                   \
  extern "C" __global__ void __launch_bounds__(tf_int64::device::kBlockThreads) \
      tf_int64_##name(const tf_int64::device::Arguments arguments) {            \
    using namespace tf_int64::device;                                           \
    __VA_ARGS__(arguments);                                                     \
  }

// Calls `KERNELS(name, type, elements in a vector)` for one element at a time and for 16 bytes.
#define TF_INT64_FOR_EACH_REAL(KERNELS) \
  KERNELS(f16, Float16, 1)              \
  KERNELS(f16, Float16, 8)              \
  KERNELS(bf16, Bfloat16, 1)            \
  KERNELS(bf16, Bfloat16, 8)            \
  KERNELS(f32, Float32, 1)              \
  KERNELS(f32, Float32, 4)              \
  KERNELS(f64, Float64, 1)              \
  KERNELS(f64, Float64, 2)
