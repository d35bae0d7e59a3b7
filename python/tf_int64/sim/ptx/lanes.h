// What lockstep kernels call: 16 threads at a time, in the lanes of AVX-512 registers.
#pragma once

#include <immintrin.h>

#include "intrinsics.h"

constexpr u32 kLanes = 16;

using Mask = u16;
// A register of up to 32 bits. The bits above a narrower register's own are arbitrary.
using Vu32 = u32 __attribute__((vector_size(64)));
using Vs32 = s32 __attribute__((vector_size(64)));
using Vf32 = __m512;
// Half of the lanes of a 64-bit register.
using Vu64 = u64 __attribute__((vector_size(64)));
using Vs64 = s64 __attribute__((vector_size(64)));
using Vf64 = __m512d;
using Bits = __m512i;
struct Wide {
  Vu64 low, high;
};

constexpr Vu32 kLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// A group's first thread holds the state of all its lanes.
template <class Frame, State (*Run)(Block*, Thread*, Frame*, Mask)>
static u32 StepInLockstep(Block* __restrict b, u32, u32 count) {
  Frame* frame = reinterpret_cast<Frame*>((reinterpret_cast<u64>(b->frames) + 63) / 64 * 64);
  u32 states = 0;
  for (u32 first = 0; first < count; first += kLanes, ++frame) {
    Thread* t = b->threads + first;
    const Mask present = count - first >= kLanes ? 0xffff : (1u << (count - first)) - 1;
    if (t->state == kReady) t->state = Run(b, t, frame, present);
    states |= 1u << t->state;
  }
  return states;
}

#define SIM_EACH_LANE(mask) for (u32 left = mask, l; l = _tzcnt_u32(left), left; left &= left - 1)

SIM_INLINE Vu32 Splat32(u32 value) { return Vu32{} + value; }
SIM_INLINE Vu64 Splat64(u64 value) { return Vu64{} + value; }

SIM_INLINE Vu32 ThreadIndex(const Block* b, const Thread* first, int axis) {
  if (b->ntid[0] % kLanes == 0) return first->tid[axis] + (axis == 0 ? kLaneNumbers : Vu32{});
  Vu32 index{};
  const u32 count = b->threads + b->ntid[0] * b->ntid[1] * b->ntid[2] - first;
  for (u32 l = 0; l < kLanes && l < count; ++l) index[l] = first[l].tid[axis];
  return index;
}

SIM_INLINE Mask Choose(Mask m, Mask a, Mask b) { return (m & a) | (~m & b); }
SIM_INLINE Vu32 Choose(Mask m, Vu32 a, Vu32 b) {
  return Vu32(_mm512_mask_mov_epi32(Bits(b), m, Bits(a)));
}
SIM_INLINE Vu64 Choose(Mask m, Vu64 a, Vu64 b) {
  return Vu64(_mm512_mask_mov_epi64(Bits(b), m, Bits(a)));
}

// ---- Changes of width

template <int kHalf>
SIM_INLINE __m256i Half(Vu32 a) {
  return kHalf ? _mm512_extracti64x4_epi64(Bits(a), 1) : _mm512_castsi512_si256(Bits(a));
}
SIM_INLINE Vu32 Join(__m256i low, __m256i high) {
  return Vu32(_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1));
}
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

SIM_INLINE Vf32 DecodeLanes_f16(Vu32 a) { return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(Bits(a))); }
SIM_INLINE Vf32 DecodeLanes_bf16(Vu32 a) { return Vf32(a << 16); }
SIM_INLINE Vu32 EncodeLanes_f16(Vf32 a) {
  return Vu32(_mm512_cvtepu16_epi32(_mm512_cvtps_ph(a, 0)));
}
SIM_INLINE Vu32 EncodeLanes_bf16(Vf32 a) {
  return a != a ? Splat32(0x7fff) : (Vu32(a) + 0x7fff + (Vu32(a) >> 16 & 1)) >> 16;
}

// ---- Arithmetic, to the same bits as `intrinsics.h`

SIM_INLINE Vu64 MulLowWords(Vu64 a, Vu64 b) { return Vu64(_mm512_mul_epu32(Bits(a), Bits(b))); }
SIM_INLINE Vs64 MulLowWords(Vs64 a, Vs64 b) { return Vs64(_mm512_mul_epi32(Bits(a), Bits(b))); }

template <class V64>
SIM_INLINE Vu32 MulHigh32(Vu32 a, Vu32 b) {
  const Vu64 even = Vu64(MulLowWords(V64(a), V64(b)));
  return Choose(0x5555, Vu32(even >> 32), Vu32(MulLowWords(V64(a) >> 32, V64(b) >> 32)));
}
SIM_INLINE Vu64 MulHigh64(Vu64 a, Vu64 b) {
  const Vu64 middle = MulLowWords(a >> 32, b) + (MulLowWords(a, b) >> 32);
  const Vu64 other = MulLowWords(a, b >> 32) + (middle & 0xffffffff);
  return MulLowWords(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
}

// A double's quotient of two 32-bit integers truncates to the exact one.
template <int kHalf, bool kSigned>
SIM_INLINE __m256i DivideHalf(Vu32 a, Vu32 b) {
  const __m256i x = Half<kHalf>(a), y = Half<kHalf>(b);
  return kSigned ? _mm512_cvttpd_epi32(_mm512_cvtepi32_pd(x) / _mm512_cvtepi32_pd(y))
                 : _mm512_cvttpd_epu32(_mm512_cvtepu32_pd(x) / _mm512_cvtepu32_pd(y));
}
template <bool kSigned>
SIM_INLINE Vu32 Divide(Vu32 a, Vu32 b) {
  return b == 0 ? ~Vu32{} : Join(DivideHalf<0, kSigned>(a, b), DivideHalf<1, kSigned>(a, b));
}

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

template <bool kKeepNan, class V>
SIM_INLINE V MinLanes(V a, V b) {
  return kKeepNan ? (a != a ? a : a < b ? a : b) : (a != a ? b : b != b ? a : a < b ? a : b);
}
template <bool kKeepNan, class V>
SIM_INLINE V MaxLanes(V a, V b) {
  return kKeepNan ? (a != a ? a : a > b ? a : b) : (a != a ? b : b != b ? a : a > b ? a : b);
}
SIM_INLINE Vf32 Clamp01Lanes(Vf32 a) { return a > 0 ? (a < 1 ? a : Vf32{} + 1) : Vf32{}; }

SIM_INLINE Vf32 Exp2Lanes(Vf32 x) {
  x = x < -kExp2Range ? Vf32{} - kExp2Range : x > kExp2Range ? Vf32{} + kExp2Range : x;
  const Vf32 whole = _mm512_roundscale_ps(x, 0);
  Vf32 sum{};
#pragma GCC unroll 8
  for (f32 term : kExp2Series) sum = _mm512_fmadd_ps(sum, x - whole, Vf32{} + term);
  return _mm512_scalef_ps(sum, whole);
}

SIM_INLINE Vu32 RealToS32(Vf32 a) {
  return a != a ? Vu32{} : a >= 0x1p31f ? Splat32(0x7fffffff) : Vu32(_mm512_cvttps_epi32(a));
}
SIM_INLINE Vu32 RealToU32(Vf32 a) { return a > 0 ? Vu32(_mm512_cvttps_epu32(a)) : Vu32{}; }

// ---- Global memory. An access of `kSize` bytes is one word of each lane, or several.

template <int kSize>
struct Words {
  Vu32 at[(kSize + 3) / 4];
};

SIM_INLINE bool IsInside(const Block* b, u64 first, u64 bytes) {
  return first + bytes <= b->limits[first >> kGranuleBits & (kGranules - 1)];
}

// The lanes whose address is not `first` plus a multiple of kSize that is below 256.
template <int kSize>
SIM_INLINE Mask Strays(Vu64 low, Vu64 high, u64 first) {
  const Bits others = Bits(Splat64(~u64{256 - kSize}));
  return _mm512_kunpackb(_mm512_test_epi64_mask(Bits(high - first), others),
                         _mm512_test_epi64_mask(Bits(low - first), others));
}

template <int kSize>
__attribute__((noinline)) static void LoadEach(Block* b, Wide at, Mask m, Words<kSize>& words) {
  SIM_EACH_LANE(m) {
    const u8* from = Checked<kSize>(b, reinterpret_cast<const u64*>(&at)[l]);
    u32 value[(kSize + 3) / 4] = {};
    __builtin_memcpy(value, from, kSize);
    for (int i = 0; i < (kSize + 3) / 4; ++i) reinterpret_cast<u32*>(words.at + i)[l] = value[i];
  }
}

// Most loads of a group lie within 256 bytes, from which each lane picks its own.
template <int kSize>
SIM_INLINE Words<kSize> LoadLanes(Block* b, Vu64 low, Vu64 high, Mask m) {
  Words<kSize> words;
  const u64 first = low[0] & -u64{kSize < 4 ? 4 : kSize};
  if ((Strays<kSize>(low, high, first) & m) || !IsInside(b, first, 256)) {
    Words<kSize> each;
    LoadEach(b, {low, high}, m, each);
    return each;
  }
  const auto line = [&](int i) { return Load<Vu32>(reinterpret_cast<const u8*>(first) + 64 * i); };
  const Vu32 offset = Word(low, high, 0) - u32(first);
  const Mask far = _mm512_test_epi32_mask(Bits(offset), Bits(Splat32(128)));
#pragma GCC unroll 4
  for (int i = 0; i < (kSize + 3) / 4; ++i) {
    words.at[i] = Permute(line(0), line(1), offset / 4 + i);
    if (far) words.at[i] = Choose(far, Permute(line(2), line(3), offset / 4 + i), words.at[i]);
  }
  if (kSize < 4) words.at[0] >>= offset % 4 * 8;
  return words;
}

template <int kSize>
__attribute__((noinline)) static void StoreEach(Block* b, Wide at, Mask m, Words<kSize> words) {
  SIM_EACH_LANE(m) {
    u8* to = Checked<kSize>(b, reinterpret_cast<const u64*>(&at)[l]);
    for (int i = 0; i < (kSize + 3) / 4; ++i) {
      const u32 value = reinterpret_cast<const u32*>(words.at + i)[l];
      if (kSize == 1) StoreIfChanged<u8>(to, value);
      if (kSize == 2) StoreIfChanged<u16>(to, value);
      if (kSize >= 4) StoreIfChanged<u32>(to + 4 * i, value);
    }
  }
}

// Like StoreIfChanged, it leaves a page of zeros unwritten.
SIM_INLINE void StoreLine(u8* to, __m128i value) {
  if (!_mm_testz_si128(value, value) || !_mm_testz_si128(Load<__m128i>(to), ~__m128i{})) {
    Store(to, value);
  }
}
SIM_INLINE void StoreLine(u8* to, __m256i value) {
  if (!_mm256_testz_si256(value, value) || !_mm256_testz_si256(Load<__m256i>(to), ~__m256i{})) {
    Store(to, value);
  }
}
SIM_INLINE void StoreLine(u8* to, Vu32 value) {
  if (_mm512_test_epi32_mask(Bits(value), Bits(value)) ||
      _mm512_test_epi32_mask(Load<Bits>(to), Load<Bits>(to))) {
    Store(to, value);
  }
}

template <int kSize>
SIM_INLINE void StoreLanes(Block* b, Vu64 low, Vu64 high, Mask m, Words<kSize> words) {
  const u64 first = low[0];
  const Vu64 expected = Vu64{0, 1, 2, 3, 4, 5, 6, 7} * kSize + first;
  const Vu64 differs = (low ^ expected) | (high ^ (expected + 8 * kSize));
  if (m != 0xffff || _mm512_test_epi64_mask(Bits(differs), Bits(differs)) || first % kSize ||
      !IsInside(b, first, kLanes * kSize)) {
    return StoreEach(b, {low, high}, m, words);
  }
  u8* to = reinterpret_cast<u8*>(first);
  const Vu32* w = words.at;
  if constexpr (kSize == 1) {
    StoreLine(to, _mm512_cvtepi32_epi8(Bits(w[0])));
  } else if constexpr (kSize == 2) {
    StoreLine(to, _mm512_cvtepi32_epi16(Bits(w[0])));
  } else if constexpr (kSize == 4) {
    StoreLine(to, w[0]);
  } else if constexpr (kSize == 8) {
    StoreLine(to, Vu32(Pair<0>(w[0], w[1])));
    StoreLine(to + 64, Vu32(Pair<1>(w[0], w[1])));
  } else {
#pragma GCC unroll 4
    for (u32 i = 0; i < 4; ++i) {
      const Vu32 from = kLaneNumbers / 4 + kLaneNumbers % 2 * 16 + 4 * i;
      StoreLine(to + 64 * i, Choose(0x3333, Permute(w[0], w[1], from), Permute(w[2], w[3], from)));
    }
  }
}
