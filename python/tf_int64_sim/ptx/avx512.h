// The operations on vectors that C++ lacks, for 16 lanes. `avx2.h` has the same ones.
#pragma once

#include "vectors.h"

constexpr Vu32 kLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr Vu64 kWideLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7};

// ---- Masks

SIM_INLINE Vu32 Choose(Mask m, Vu32 a, Vu32 b) {
  return Vu32(_mm512_mask_mov_epi32(Bits(b), m, Bits(a)));
}
SIM_INLINE Vu64 Choose(Mask m, Vu64 a, Vu64 b) {
  return Vu64(_mm512_mask_mov_epi64(Bits(b), m, Bits(a)));
}
SIM_INLINE Mask JoinMasks(Mask low, Mask high) { return _mm512_kunpackb(high, low); }
// The lanes in which `a` and `b` share a bit.
SIM_INLINE Mask Overlap(Vu32 a, Vu32 b) { return _mm512_test_epi32_mask(Bits(a), Bits(b)); }
SIM_INLINE Mask Overlap(Vu64 a, Vu64 b) { return _mm512_test_epi64_mask(Bits(a), Bits(b)); }

#define SIM_COMPARE(V, Native, kind)                              \
  template <int kTest>                                            \
  SIM_INLINE Mask Compare(V a, V b) {                             \
    return _mm512_cmp_##kind##_mask(Native(a), Native(b), kTest); \
  }
SIM_COMPARE(Vf32, Vf32, ps)
SIM_COMPARE(Vf64, Vf64, pd)
SIM_COMPARE(Vs32, Bits, epi32)
SIM_COMPARE(Vu32, Bits, epu32)
SIM_COMPARE(Vs64, Bits, epi64)
SIM_COMPARE(Vu64, Bits, epu64)

// ---- Changes of width

template <int kHalf>
SIM_INLINE __m256i Half(Vu32 a) {
  return kHalf ? _mm512_extracti64x4_epi64(Bits(a), 1) : _mm512_castsi512_si256(Bits(a));
}
SIM_INLINE Vu32 Join(__m256i low, __m256i high) {
  return Vu32(_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1));
}
// Lanes of `low` followed by `high`.
SIM_INLINE Vu32 Permute(Vu32 low, Vu32 high, Vu32 from) {
  return Vu32(_mm512_permutex2var_epi32(Bits(low), Bits(from), Bits(high)));
}
// The low (0) or high (1) word of each lane.
SIM_INLINE Vu32 Word(Vu64 low, Vu64 high, u32 which) {
  return Permute(Vu32(low), Vu32(high), kLaneNumbers * 2 + which);
}
template <int kHalf>
SIM_INLINE Vu64 Pair(Vu32 low, Vu32 high) {
  return Vu64(Permute(low, high, kLaneNumbers / 2 + kLaneNumbers % 2 * 16 + 8 * kHalf));
}
template <int kHalf, bool kSigned>
SIM_INLINE Vu64 Widen(Vu32 a) {
  return Vu64(kSigned ? _mm512_cvtepi32_epi64(Half<kHalf>(a))
                      : _mm512_cvtepu32_epi64(Half<kHalf>(a)));
}
SIM_INLINE __m128i LowBytes(Vu32 a) { return _mm512_cvtepi32_epi8(Bits(a)); }
SIM_INLINE __m256i LowShorts(Vu32 a) { return _mm512_cvtepi32_epi16(Bits(a)); }

template <int kHalf>
SIM_INLINE Vf64 ToDoubles(Vf32 a) {
  return _mm512_cvtps_pd(__m256(Half<kHalf>(Vu32(a))));
}
SIM_INLINE Vf32 ToFloats(Vf64 low, Vf64 high) {
  return Vf32(Join(__m256i(_mm512_cvtpd_ps(low)), __m256i(_mm512_cvtpd_ps(high))));
}
SIM_INLINE Vf32 DecodeLanes_f16(Vu32 a) { return _mm512_cvtph_ps(LowShorts(a)); }
SIM_INLINE Vu32 EncodeLanes_f16(Vf32 a) {
  return Vu32(_mm512_cvtepu16_epi32(_mm512_cvtps_ph(a, 0)));
}
SIM_INLINE Vu32 TruncateToS32(Vf32 a) { return Vu32(_mm512_cvttps_epi32(a)); }
// From 2^32 on, it gives the highest.
SIM_INLINE Vu32 TruncateToU32(Vf32 a) { return Vu32(_mm512_cvttps_epu32(a)); }

// ---- Integers

SIM_INLINE Vu64 MulLowWords(Vu64 a, Vu64 b) { return Vu64(_mm512_mul_epu32(Bits(a), Bits(b))); }
SIM_INLINE Vs64 MulLowWords(Vs64 a, Vs64 b) { return Vs64(_mm512_mul_epi32(Bits(a), Bits(b))); }

// A double's quotient of two 32-bit integers truncates to the exact one.
template <int kHalf, bool kSigned>
SIM_INLINE __m256i DivideHalf(Vu32 a, Vu32 b) {
  const __m256i x = Half<kHalf>(a), y = Half<kHalf>(b);
  return kSigned ? _mm512_cvttpd_epi32(_mm512_cvtepi32_pd(x) / _mm512_cvtepi32_pd(y))
                 : _mm512_cvttpd_epu32(_mm512_cvtepu32_pd(x) / _mm512_cvtepu32_pd(y));
}

SIM_INLINE Bits ShiftLanesLeft(Vu32 a, Vu32 by) { return _mm512_sllv_epi32(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesLeft(Vu64 a, Vu64 by) { return _mm512_sllv_epi64(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vu32 a, Vu32 by) { return _mm512_srlv_epi32(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vs32 a, Vu32 by) { return _mm512_srav_epi32(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vu64 a, Vu64 by) { return _mm512_srlv_epi64(Bits(a), Bits(by)); }
SIM_INLINE Bits ShiftLanesRight(Vs64 a, Vu64 by) { return _mm512_srav_epi64(Bits(a), Bits(by)); }

// ---- Floating point

SIM_INLINE Vf32 FmaLanes(Vf32 a, Vf32 b, Vf32 c) { return _mm512_fmadd_ps(a, b, c); }
SIM_INLINE Vf64 FmaLanes(Vf64 a, Vf64 b, Vf64 c) { return _mm512_fmadd_pd(a, b, c); }
SIM_INLINE Vf32 AbsLanes(Vf32 a) { return _mm512_abs_ps(a); }
SIM_INLINE Vf64 AbsLanes(Vf64 a) { return _mm512_abs_pd(a); }
SIM_INLINE Vf32 SqrtLanes(Vf32 a) { return _mm512_sqrt_ps(a); }
SIM_INLINE Vf64 SqrtLanes(Vf64 a) { return _mm512_sqrt_pd(a); }
template <int kMode>
SIM_INLINE Vf32 RoundLanes(Vf32 a) {
  return _mm512_roundscale_ps(a, kMode);
}
template <int kMode>
SIM_INLINE Vf64 RoundLanes(Vf64 a) {
  return _mm512_roundscale_pd(a, kMode);
}
// `a` times 2 to a whole power within kExp2Range.
SIM_INLINE Vf32 Scale(Vf32 a, Vf32 power) { return _mm512_scalef_ps(a, power); }

template <Direction kDirection>
SIM_INLINE Vf32 DirectedFmaLanes(Vf32 a, Vf32 b, Vf32 c) {
  constexpr int kMode = kDirection == kToZero ? _MM_FROUND_TO_ZERO
                        : kDirection == kDown ? _MM_FROUND_TO_NEG_INF
                                              : _MM_FROUND_TO_POS_INF;
  return _mm512_fmadd_round_ps(a, b, c, kMode | _MM_FROUND_NO_EXC);
}
// A float that rounds to 16 bits as the exact result would.
SIM_INLINE Vf32 FmaToOdd(Vf32 a, Vf32 b, Vf32 c) {
  const Vs32 inexact = DirectedFmaLanes<kDown>(a, b, c) < DirectedFmaLanes<kUp>(a, b, c);
  return Vf32(Vs32(DirectedFmaLanes<kToZero>(a, b, c)) | (inexact & 1));
}

SIM_INLINE bool IsZero(Vu32 a) { return !Overlap(a, a); }
SIM_INLINE bool IsZero(Vu64 a) { return !Overlap(a, a); }
