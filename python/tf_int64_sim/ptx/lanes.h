// What lockstep kernels call: a group of threads at a time, in the lanes of vector registers.
#pragma once

#ifdef __AVX512F__
#include "avx512.h"
#else
#include "avx2.h"
#endif

// A group's first thread holds the state of all its lanes.
template <class Frame, State (*Run)(Block*, Thread*, Frame*, Mask)>
static u32 StepInLockstep(Block* __restrict b, u32, u32 count) {
  Frame* frame = reinterpret_cast<Frame*>((reinterpret_cast<u64>(b->frames) + 63) / 64 * 64);
  u32 states = 0;
  for (u32 first = 0; first < count; first += kLanes) {
    Thread* t = b->threads + first;
    const Mask present = count - first >= kLanes ? kAllLanes : (1u << (count - first)) - 1;
    if (t->state == kReady) t->state = Run(b, t, frame, present);
    states |= 1u << t->state;
    ++frame;
  }
  return states;
}

#define SIM_EACH_LANE(mask) \
  for (u32 left = mask, l = _tzcnt_u32(left); left; l = _tzcnt_u32(left &= left - 1))

SIM_INLINE Vu32 ThreadIndex(const Block* b, const Thread* first, int axis) {
  if (b->ntid[0] % kLanes == 0) return first->tid[axis] + (axis == 0 ? kLaneNumbers : Vu32{});
  Vu32 index{};
  const u32 count = b->threads + b->ntid[0] * b->ntid[1] * b->ntid[2] - first;
  for (u32 l = 0; l < kLanes && l < count; ++l) index[l] = first[l].tid[axis];
  return index;
}

SIM_INLINE Mask Choose(Mask m, Mask a, Mask b) { return (m & a) | (~m & b); }

SIM_INLINE Vf32 DecodeLanes_bf16(Vu32 a) { return Vf32(a << 16); }
SIM_INLINE Vu32 EncodeLanes_bf16(Vf32 a) {
  return a != a ? Splat32(0x7fff) : (Vu32(a) + 0x7fff + (Vu32(a) >> 16 & 1)) >> 16;
}

// ---- Arithmetic, to the same bits as `intrinsics.h`

template <class V64>
SIM_INLINE Vu32 MulHigh32(Vu32 a, Vu32 b) {
  const Vu64 even = Vu64(MulLowWords(V64(a), V64(b)));
  return Choose(Mask(0x5555), Vu32(even >> 32), Vu32(MulLowWords(V64(a) >> 32, V64(b) >> 32)));
}
SIM_INLINE Vu64 MulHigh64(Vu64 a, Vu64 b) {
  const Vu64 middle = MulLowWords(a >> 32, b) + (MulLowWords(a, b) >> 32);
  const Vu64 other = MulLowWords(a, b >> 32) + (middle & 0xffffffff);
  return MulLowWords(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
}

template <bool kSigned>
SIM_INLINE Vu32 Divide(Vu32 a, Vu32 b) {
  return b == 0 ? ~Vu32{} : Join(DivideHalf<0, kSigned>(a, b), DivideHalf<1, kSigned>(a, b));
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
  const Vf32 whole = RoundLanes<0>(x);
  Vf32 sum{};
#pragma GCC unroll 8
  for (f32 term : kExp2Series) sum = FmaLanes(sum, x - whole, Vf32{} + term);
  return Scale(sum, whole);
}

SIM_INLINE Vu32 RealToS32(Vf32 a) {
  return a != a ? Vu32{} : a >= 0x1p31f ? Splat32(0x7fffffff) : TruncateToS32(a);
}
SIM_INLINE Vu32 RealToU32(Vf32 a) { return a > 0 ? TruncateToU32(a) : Vu32{}; }

// ---- Global memory. An access of `kSize` bytes is one word of each lane, or several.

template <int kSize>
struct Words {
  Vu32 at[(kSize + 3) / 4];
};

SIM_INLINE bool IsInside(const Block* b, u64 first, u64 bytes) {
  return first + bytes <= b->limits[first >> kGranuleBits & (kGranules - 1)];
}

constexpr u32 kLine = sizeof(Vu32), kWindow = 4 * kLine;

// The lanes whose address is not `first` plus a multiple of kSize that is below kWindow.
template <int kSize>
SIM_INLINE Mask Strays(Vu64 low, Vu64 high, u64 first) {
  const Vu64 others = Splat64(~u64{kWindow - kSize});
  return JoinMasks(Overlap(low - first, others), Overlap(high - first, others));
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

// Most loads of a group lie within one window, from which each lane picks its own.
template <int kSize>
SIM_INLINE Words<kSize> LoadLanes(Block* b, Vu64 low, Vu64 high, Mask m) {
  Words<kSize> words;
  const u64 first = low[0] & -u64{kSize < 4 ? 4 : kSize};
  if ((Strays<kSize>(low, high, first) & m) || !IsInside(b, first, kWindow)) {
    Words<kSize> each;
    LoadEach(b, {low, high}, m, each);
    return each;
  }
  const auto line = [&](int i) {
    return Load<Vu32>(reinterpret_cast<const u8*>(first) + kLine * i);
  };
  const Vu32 offset = Word(low, high, 0) - u32(first);
  const Mask far = Overlap(offset, Splat32(2 * kLine));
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
SIM_INLINE void StoreLine(u8* to, u64 value) { StoreIfChanged(to, value); }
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
  if (!IsZero(value) || !IsZero(Load<Vu32>(to))) Store(to, value);
}

template <int kSize>
SIM_INLINE void StoreLanes(Block* b, Vu64 low, Vu64 high, Mask m, Words<kSize> words) {
  const u64 first = low[0];
  const Vu64 expected = kWideLaneNumbers * kSize + first;
  const Vu64 differs = (low ^ expected) | (high ^ (expected + kLanes / 2 * kSize));
  if (m != kAllLanes || !IsZero(differs) || first % kSize || !IsInside(b, first, kLanes * kSize)) {
    return StoreEach(b, {low, high}, m, words);
  }
  u8* to = reinterpret_cast<u8*>(first);
  const Vu32* w = words.at;
  if constexpr (kSize == 1) {
    StoreLine(to, LowBytes(w[0]));
  } else if constexpr (kSize == 2) {
    StoreLine(to, LowShorts(w[0]));
  } else if constexpr (kSize == 4) {
    StoreLine(to, w[0]);
  } else if constexpr (kSize == 8) {
    StoreLine(to, Vu32(Pair<0>(w[0], w[1])));
    StoreLine(to + kLine, Vu32(Pair<1>(w[0], w[1])));
  } else {
#pragma GCC unroll 4
    for (u32 i = 0; i < 4; ++i) {
      const Vu32 from = kLaneNumbers / 4 + kLaneNumbers % 2 * kLanes + kLanes / 4 * i;
      StoreLine(to + kLine * i,
                Choose(Mask(0x3333), Permute(w[0], w[1], from), Permute(w[2], w[3], from)));
    }
  }
}
