// The operations on vectors that C++ lacks, for 8 lanes. `avx512.h` says what each does.
#pragma once

#include "vectors.h"

constexpr Vu32 kLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7};
constexpr Vu64 kWideLaneNumbers = {0, 1, 2, 3};

// ---- Masks

SIM_INLINE Mask MaskOf(Vs32 holds) { return _mm256_movemask_ps(Vf32(holds)); }
SIM_INLINE Mask MaskOf(Vs64 holds) { return _mm256_movemask_pd(Vf64(holds)); }

// A blend reads only each lane's top bit.
SIM_INLINE Vu32 Choose(Mask m, Vu32 a, Vu32 b) {
  return Vu32(_mm256_blendv_ps(Vf32(b), Vf32(a), Vf32(Splat32(m) << (31 - kLaneNumbers))));
}
SIM_INLINE Vu64 Choose(Mask m, Vu64 a, Vu64 b) {
  return Vu64(_mm256_blendv_pd(Vf64(b), Vf64(a), Vf64(Splat64(m) << (63 - kWideLaneNumbers))));
}
SIM_INLINE Mask JoinMasks(Mask low, Mask high) { return low | high << 4; }
template <class V>
SIM_INLINE Mask Overlap(V a, V b) {
  return MaskOf((a & b) != 0);
}

template <int kTest>
SIM_INLINE Mask Compare(Vf32 a, Vf32 b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, kTest));
}
template <int kTest>
SIM_INLINE Mask Compare(Vf64 a, Vf64 b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, kTest));
}
template <Test kTest, class V>
SIM_INLINE Mask Compare(V a, V b) {
  return MaskOf(kTest == kEq   ? a == b
                : kTest == kLt ? a < b
                : kTest == kLe ? a <= b
                : kTest == kNe ? a != b
                : kTest == kGe ? a >= b
                               : a > b);
}

// ---- Changes of width

template <int kHalf>
SIM_INLINE __m128i Half(Vu32 a) {
  return kHalf ? _mm256_extracti128_si256(Bits(a), 1) : _mm256_castsi256_si128(Bits(a));
}
SIM_INLINE Vu32 Join(__m128i low, __m128i high) { return Vu32(_mm256_set_m128i(high, low)); }
SIM_INLINE Vu32 Permute(Vu32 low, Vu32 high, Vu32 from) {
  return Vu32(_mm256_blendv_ps(_mm256_permutevar8x32_ps(Vf32(low), Bits(from)),
                               _mm256_permutevar8x32_ps(Vf32(high), Bits(from)), Vf32(from << 28)));
}
SIM_INLINE Vu32 Word(Vu64 low, Vu64 high, u32 which) {
  const Vf32 words = which ? _mm256_shuffle_ps(Vf32(low), Vf32(high), 0xdd)
                           : _mm256_shuffle_ps(Vf32(low), Vf32(high), 0x88);
  return Vu32(_mm256_permute4x64_epi64(Bits(words), 0xd8));
}
template <int kHalf>
SIM_INLINE Vu64 Pair(Vu32 low, Vu32 high) {
  return Vu64(_mm256_permute2x128_si256(_mm256_unpacklo_epi32(Bits(low), Bits(high)),
                                        _mm256_unpackhi_epi32(Bits(low), Bits(high)),
                                        kHalf ? 0x31 : 0x20));
}
template <int kHalf, bool kSigned>
SIM_INLINE Vu64 Widen(Vu32 a) {
  return Vu64(kSigned ? _mm256_cvtepi32_epi64(Half<kHalf>(a))
                      : _mm256_cvtepu32_epi64(Half<kHalf>(a)));
}
SIM_INLINE __m128i LowShorts(Vu32 a) {
  return _mm_packus_epi32(Half<0>(a & 0xffff), Half<1>(a & 0xffff));
}
SIM_INLINE u64 LowBytes(Vu32 a) { return _mm_packus_epi16(LowShorts(a & 0xff), __m128i{})[0]; }

template <int kHalf>
SIM_INLINE Vf64 ToDoubles(Vf32 a) {
  return _mm256_cvtps_pd(__m128(Half<kHalf>(Vu32(a))));
}
SIM_INLINE Vf32 ToFloats(Vf64 low, Vf64 high) {
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
SIM_INLINE Vf32 DecodeLanes_f16(Vu32 a) { return _mm256_cvtph_ps(LowShorts(a)); }
SIM_INLINE Vu32 EncodeLanes_f16(Vf32 a) {
  return Vu32(_mm256_cvtepu16_epi32(_mm256_cvtps_ph(a, 0)));
}
SIM_INLINE Vu32 TruncateToS32(Vf32 a) { return Vu32(_mm256_cvttps_epi32(a)); }
SIM_INLINE Vu32 TruncateToU32(Vf32 a) {
  return a < 0x1p31f ? TruncateToS32(a) : a < 0x1p32f ? TruncateToS32(a - 0x1p32f) : ~Vu32{};
}

// ---- Integers

SIM_INLINE Vu64 MulLowWords(Vu64 a, Vu64 b) { return Vu64(_mm256_mul_epu32(Bits(a), Bits(b))); }
SIM_INLINE Vs64 MulLowWords(Vs64 a, Vs64 b) { return Vs64(_mm256_mul_epi32(Bits(a), Bits(b))); }

// Only signed integers convert, so unsigned ones go there and back less 2^31.
template <int kHalf, bool kSigned>
SIM_INLINE __m128i DivideHalf(Vu32 a, Vu32 b) {
  constexpr u32 kBias = kSigned ? 0 : 1u << 31;
  const auto real = [](Vu32 x) { return _mm256_cvtepi32_pd(Half<kHalf>(x ^ kBias)) + f64{kBias}; };
  const Vf64 quotient = _mm256_round_pd(real(a) / real(b), _MM_FROUND_TO_ZERO);
  return _mm256_cvttpd_epi32(quotient - f64{kBias}) ^ _mm_set1_epi32(kBias);
}

SIM_INLINE Bits ShiftLanesLeft(Vu32 a, Vu32 by) { return _mm256_sllv_epi32(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesLeft(Vu64 a, Vu64 by) { return _mm256_sllv_epi64(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vu32 a, Vu32 by) { return _mm256_srlv_epi32(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vs32 a, Vu32 by) { return _mm256_srav_epi32(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vu64 a, Vu64 by) { return _mm256_srlv_epi64(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vs64 a, Vu64 by) {
  const Vu64 sign = Vu64(a < 0);
  return ShiftLanesRight(Vu64(a) ^ sign, by) ^ Bits(sign);
}

// ---- Floating point

SIM_INLINE Vf32 FmaLanes(Vf32 a, Vf32 b, Vf32 c) { return _mm256_fmadd_ps(a, b, c); }
SIM_INLINE Vf64 FmaLanes(Vf64 a, Vf64 b, Vf64 c) { return _mm256_fmadd_pd(a, b, c); }
SIM_INLINE Vf32 AbsLanes(Vf32 a) { return Vf32(Vu32(a) & kHighest<s32>); }
SIM_INLINE Vf64 AbsLanes(Vf64 a) { return Vf64(Vu64(a) & kHighest<s64>); }
SIM_INLINE Vf32 SqrtLanes(Vf32 a) { return _mm256_sqrt_ps(a); }
SIM_INLINE Vf64 SqrtLanes(Vf64 a) { return _mm256_sqrt_pd(a); }
template <int kMode>
SIM_INLINE Vf32 RoundLanes(Vf32 a) {
  return _mm256_round_ps(a, kMode);
}
template <int kMode>
SIM_INLINE Vf64 RoundLanes(Vf64 a) {
  return _mm256_round_pd(a, kMode);
}
// In two steps, of which only the second can round.
SIM_INLINE Vf32 Scale(Vf32 a, Vf32 power) {
  const Vs32 whole = Vs32(TruncateToS32(power)), first = whole >> 1;
  return a * Vf32((first + 127) << 23) * Vf32((whole - first + 127) << 23);
}

// How far the exact `a * b + c` is above `nearest`, as in `DirectedFma`. NaN if it is not finite.
template <int kHalf>
SIM_INLINE Vf64 FmaError(Vf32 a, Vf32 b, Vf32 c, Vf32 nearest) {
  const Vf64 product = ToDoubles<kHalf>(a) * ToDoubles<kHalf>(b), addend = ToDoubles<kHalf>(c);
  const Vf64 sum = product + addend, share = sum - product;
  return (sum - ToDoubles<kHalf>(nearest)) + ((product - (sum - share)) + (addend - share));
}
// -1 in the lanes whose exact result is nearer to 0 than `nearest`, and in those where it is
// farther.
struct Rounded {
  Vs32 nearest, too_far, too_near;
};
SIM_INLINE Rounded RoundFma(Vf32 a, Vf32 b, Vf32 c) {
  const Vf32 nearest = FmaLanes(a, b, c);
  const Vf64 low = FmaError<0>(a, b, c, nearest), high = FmaError<1>(a, b, c, nearest);
  const Vs32 below = Vs32(Word(Vu64(low < 0), Vu64(high < 0), 0));
  const Vs32 above = Vs32(Word(Vu64(low > 0), Vu64(high > 0), 0)), bits = Vs32(nearest);
  return {bits, bits < 0 ? above : below, bits < 0 ? below : above};
}
template <Direction kDirection>
SIM_INLINE Vf32 DirectedFmaLanes(Vf32 a, Vf32 b, Vf32 c) {
  const Rounded r = RoundFma(a, b, c);
  const Vs32 outwards = kDirection == kToZero ? Vs32{}
                        : kDirection == kDown ? r.nearest < 0
                                              : r.nearest >= 0;
  return Vf32(outwards ? r.nearest - r.too_near : r.nearest + r.too_far);
}
SIM_INLINE Vf32 FmaToOdd(Vf32 a, Vf32 b, Vf32 c) {
  const Rounded r = RoundFma(a, b, c);
  return Vf32((r.nearest + r.too_far) | ((r.too_far | r.too_near) & 1));
}

SIM_INLINE bool IsZero(Vu32 a) { return _mm256_testz_si256(Bits(a), Bits(a)); }
SIM_INLINE bool IsZero(Vu64 a) { return IsZero(Vu32(a)); }
