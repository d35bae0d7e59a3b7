// Floating-point formats and rounding, for translated kernels and the library models.
#pragma once

#include "kernel_abi.h"

namespace sim {

using f32 = float;
using f64 = double;

template <class To, class From>
SIM_INLINE To BitCast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

SIM_INLINE f32 Decode_f32(u32 bits) { return BitCast<f32>(bits); }
SIM_INLINE f64 Decode_f64(u64 bits) { return BitCast<f64>(bits); }
SIM_INLINE u32 Encode_f32(f32 value) { return BitCast<u32>(value); }
SIM_INLINE u64 Encode_f64(f64 value) { return BitCast<u64>(value); }

enum Direction { kToZero, kDown, kUp };

// Rounds the exact sum `value + residue`, in which `residue` is below half an ulp of `value`.
static inline f32 Directed(f64 value, f64 residue, Direction direction) {
  const f32 nearest = static_cast<f32>(value);
  if (!__builtin_isfinite(value)) return nearest;
  const f64 error = value != nearest ? value - nearest : residue;
  if (direction == kToZero) direction = value > 0 ? kDown : kUp;
  if (direction == kDown && error < 0) return __builtin_nextafterf(nearest, -__builtin_inff());
  if (direction == kUp && error > 0) return __builtin_nextafterf(nearest, __builtin_inff());
  return nearest;
}

// The product is exact in a double, and Knuth's two-sum gives the sum's residue.
static inline f32 DirectedFma(f32 a, f32 b, f32 c, Direction direction) {
  const f64 product = static_cast<f64>(a) * b, sum = product + c, share = sum - product;
  return Directed(sum, (product - (sum - share)) + (c - share), direction);
}

// A float that rounds to 16 bits as `value` itself would.
static inline f32 RoundToOdd(f64 value) {
  const f32 truncated = Directed(value, 0, kToZero);
  return Decode_f32(Encode_f32(truncated) | (truncated != value));
}

using FloatVector = f32 __attribute__((vector_size(16)));
using HalfVector = short __attribute__((vector_size(16)));

SIM_INLINE f32 Decode_f16(u16 bits) {
  return __builtin_ia32_vcvtph2ps(HalfVector{static_cast<short>(bits)})[0];
}
SIM_INLINE u16 Encode_f16(f32 value) { return __builtin_ia32_vcvtps2ph(FloatVector{value}, 0)[0]; }
SIM_INLINE u16 Encode_f16(f64 value) { return Encode_f16(RoundToOdd(value)); }

SIM_INLINE f32 Decode_bf16(u16 bits) { return Decode_f32(u32{bits} << 16); }
SIM_INLINE u16 Encode_bf16(f32 value) {
  const u32 bits = Encode_f32(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
SIM_INLINE u16 Encode_bf16(f64 value) { return Encode_bf16(RoundToOdd(value)); }

// TF32 is a float32 whose last 13 bits are ignored. A tie rounds away from zero.
constexpr u32 kTf32Bits = 0xffffe000;
SIM_INLINE u32 Encode_tf32(f32 value) {
  return value != value ? 0x7fffe000 : (Encode_f32(value) + 0x1000) & kTf32Bits;
}

}  // namespace sim
