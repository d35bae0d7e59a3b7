// What translated kernels call: checked memory, and the instructions that C++ has no operator for.
#pragma once

#include "floats.h"
#include "kernel_abi.h"

using namespace sim;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long;
using s128 = __int128;
using u128 = unsigned __int128;

// Loop iterations in one turn of a thread. The addresses of a grid-stride loop all fall into one
// set of the CPU's cache, which holds 8 to 12 lines.
constexpr int kTurns = 4;

template <class Frame, State (*Run)(Block*, Thread*, Frame*)>
static u32 Step(Block* __restrict b, u32 first, u32 count) {
  const int stride = b->reverse ? -1 : 1;
  u32 states = 0;
  for (u32 i = b->reverse ? first + count - 1 : first; count--; i += stride) {
    Thread* t = b->threads + i;
    if (t->state == kReady) t->state = Run(b, t, static_cast<Frame*>(b->frames) + i);
    states |= 1u << t->state;
  }
  return states;
}

// ---- Memory

template <int kSize>
SIM_INLINE u8* Checked(Block* b, u64 address) {
  const bool outside =
      address + (kSize - 1) >= b->limits[address >> kGranuleBits & (kGranules - 1)];
  if (__builtin_expect(address % kSize || outside, 0)) {
    b->fault(b, address % kSize ? kMisaligned : kIllegalAddress, address);
  }
  return reinterpret_cast<u8*>(address);
}

template <int kSize>
SIM_INLINE u8* Shared(Block* b, u32 offset) {
  if (__builtin_expect(offset % kSize || offset >= b->shared_bytes, 0)) {
    b->fault(b, offset % kSize ? kMisaligned : kIllegalShared, offset);
  }
  return reinterpret_cast<u8*>(b->shared + offset);
}

template <class T>
SIM_INLINE T Load(const u8* at) {
  T value;
  __builtin_memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
SIM_INLINE void Store(u8* at, T value) {
  __builtin_memcpy(at, &value, sizeof value);
}

// Pages that only ever hold zeros are never written, so they take no host memory. The choice is a
// conditional move, because a branch on the data would be mispredicted.
template <class T>
SIM_INLINE void StoreIfChanged(u8* at, T value) {
  u64 unused;
  asm("cmp %1, %2\n\tcmove %3, %0" : "+r"(at) : "r"(value), "r"(Load<T>(at)), "r"(&unused) : "cc");
  Store(at, value);
}

// The bytes after the first `given` are zeros.
template <int kSize>
SIM_INLINE void CopyToShared(Block* b, u32 to, u64 from, u32 given) {
  u8* target = Shared<kSize>(b, to);
  if (given == kSize) return void(__builtin_memcpy(target, Checked<kSize>(b, from), kSize));
  for (u32 i = 0; i < kSize; ++i) target[i] = i < given ? *Checked<1>(b, from + i) : 0;
}

// ---- Integers

template <class T>
constexpr u32 kBits = 8 * sizeof(T);
template <class T>
constexpr bool kSigned = T(-1) < 0;
template <class T>
constexpr T kHighest = T(~0ul >> (64 - kBits<T> + kSigned<T>));
template <class T>
constexpr T kLowest = T(~kHighest<T>);

// A GPU does not trap on a division by zero or on an overflowing one.
template <class T>
SIM_INLINE T Div(T a, T b) {
  return b == 0 ? T(-1) : kSigned<T> && b == T(-1) ? T(-a) : T(a / b);
}
template <class T>
SIM_INLINE T Rem(T a, T b) {
  return b == 0 ? a : kSigned<T> && b == T(-1) ? T(0) : T(a % b);
}
template <class T>
SIM_INLINE T Abs(T a) {
  return a < 0 ? -a : a;
}

template <class T, bool kIn, bool kOut>
SIM_INLINE T AddCarry(T a, T b, bool& carry) {
  const u128 sum = u128{a} + b + (kIn && carry);
  if (kOut) carry = sum >> kBits<T>;
  return sum;
}
template <class T, bool kIn, bool kOut>
SIM_INLINE T SubCarry(T a, T b, bool& borrow) {
  const u128 difference = u128{a} - b - (kIn && borrow);
  if (kOut) borrow = difference >> kBits<T>;
  return difference;
}

template <class T>
SIM_INLINE T ShiftLeft(T a, u32 by) {
  return by < kBits<T> ? a << by : 0;
}
template <class T>
SIM_INLINE T ShiftRight(T a, u32 by) {
  return by < kBits<T> ? a >> by : a < 0 ? -1 : 0;
}
template <bool kLeft, bool kWrap>
SIM_INLINE u32 FunnelShift(u32 low, u32 high, u32 by) {
  by = kWrap ? by % 32 : by > 32 ? 32 : by;
  const u64 pair = u64{high} << 32 | low;
  return kLeft ? pair << by >> 32 : pair >> by;
}

template <class T>
SIM_INLINE T ExtractBits(T a, u8 start, u8 length) {
  if (length == 0) return 0;
  if (start + length >= kBits<T>) return ShiftRight(a, start);
  return ShiftLeft(a, kBits<T> - start - length) >> (kBits<T> - length);
}
template <class T>
SIM_INLINE T InsertBits(T field, T into, u8 start, u8 length) {
  const T mask = ShiftLeft<T>(ShiftLeft<T>(1, length) - 1, start);
  return (into & ~mask) | (ShiftLeft(field, start) & mask);
}
SIM_INLINE u32 PermuteBytes(u32 low, u32 high, u32 selectors) {
  const u64 bytes = u64{high} << 32 | low;
  u32 result = 0;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const s8 byte = bytes >> 8 * (selectors & 7);
    result |= u32{u8(selectors & 8 ? byte >> 7 : byte)} << 8 * i;
    selectors >>= 4;
  }
  return result;
}
template <class T>
SIM_INLINE u32 LeadingZeros(T a) {
  return a ? __builtin_clzl(a) - (64 - kBits<T>) : kBits<T>;
}
template <class T>
SIM_INLINE u32 FindBit(T a, bool as_shift) {
  if (a < 0) a = ~a;
  return !a ? ~0u : as_shift ? LeadingZeros(a) : kBits<T> - 1 - LeadingZeros(a);
}
template <class T>
SIM_INLINE T ReverseBits(T a) {
  T result = 0;
  for (u32 i = 0; i < kBits<T>; ++i) {
    result = result << 1 | (a & 1);
    a >>= 1;
  }
  return result;
}
template <class T>
SIM_INLINE T ClampTo(s128 a) {
  return a > kHighest<T> ? kHighest<T> : a < kLowest<T> ? kLowest<T> : T(a);
}

// ---- Floating point

template <class T>
SIM_INLINE T RealToInteger(f64 a) {
  return a != a                  ? 0
         : a >= f64(kHighest<T>) ? kHighest<T>
         : a <= f64(kLowest<T>)  ? kLowest<T>
                                 : T(a);
}
template <class T>
SIM_INLINE T Clamp01(T a) {
  return a > 0 ? (a < 1 ? a : 1) : 0;
}
template <bool kKeepNan, class T>
SIM_INLINE T Min(T a, T b) {
  if (__builtin_expect(__builtin_isunordered(a, b), 0)) return (a != a) == kKeepNan ? a : b;
  return a < b ? a : b;
}
template <bool kKeepNan, class T>
SIM_INLINE T Max(T a, T b) {
  if (__builtin_expect(__builtin_isunordered(a, b), 0)) return (a != a) == kKeepNan ? a : b;
  return a > b ? a : b;
}

// Within the 2 units in the last place that `ex2.approx` promises. It is not the C library's, so
// that a lockstep kernel gets the same bits. The series is Taylor's, highest power first.
constexpr f32 kExp2Range = 160;
constexpr f32 kExp2Series[] = {1.52527338e-5f, 1.54035304e-4f, 1.33335581e-3f, 9.61812911e-3f,
                               5.55041087e-2f, 2.40226507e-1f, 6.93147181e-1f, 1};
SIM_INLINE f32 Exp2(f32 x) {
  if (x != x) return x;
  x = x < -kExp2Range ? -kExp2Range : x > kExp2Range ? kExp2Range : x;
  const f32 whole = __builtin_nearbyintf(x);
  f32 sum = 0;
#pragma GCC unroll 8
  for (f32 term : kExp2Series) sum = __builtin_fmaf(sum, x - whole, term);
  return sum * Decode_f64(u64(1023 + s32(whole)) << 52);
}

// ---- Warps. These run when a thread goes on after its warp's exchange.

enum ShuffleMode { kShuffleUp, kShuffleDown, kShuffleBfly, kShuffleIdx };

template <ShuffleMode kMode>
SIM_INLINE u32 Shuffle(const Block* b, const Thread* t, u32 operand, u32 clamp, bool& in_range) {
  const int lane = t->lane, by = operand & 31, segment = clamp >> 8 & 31;
  const int bound = (lane & segment) | (clamp & 31 & ~segment);
  const int source = kMode == kShuffleUp     ? lane - by
                     : kMode == kShuffleDown ? lane + by
                     : kMode == kShuffleBfly ? lane ^ by
                                             : (lane & segment) | (by & ~segment);
  in_range = kMode == kShuffleUp ? source >= bound : source <= bound;
  return b->exchanged[in_range ? source : lane];
}

SIM_INLINE u32 Ballot(const Block* b, const Thread* t) {
  u32 votes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) votes |= (b->exchanged[lane] & 1) << lane;
  return votes & t->mask;
}

template <typename Combine>
SIM_INLINE u32 ReduceWarp(const Block* b, const Thread* t, Combine combine) {
  u32 result = b->exchanged[__builtin_ctz(t->mask)];
  for (u32 left = t->mask; left &= left - 1;) {
    result = combine(result, b->exchanged[__builtin_ctz(left)]);
  }
  return result;
}
