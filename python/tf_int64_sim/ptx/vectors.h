// The vectors of a lockstep kernel, which have a lane for each thread of a group.
#pragma once

#include <immintrin.h>

#include "intrinsics.h"

#ifdef __AVX512F__
using Mask = u16;
using Bits = __m512i;
using Vf32 = __m512;
using Vf64 = __m512d;
#else
using Mask = u8;
using Bits = __m256i;
using Vf32 = __m256;
using Vf64 = __m256d;
#endif

constexpr u32 kLanes = kBits<Mask>;
constexpr Mask kAllLanes = Mask(-1);

// A register of up to 32 bits. The bits above a narrower register's own are arbitrary.
using Vu32 = u32 __attribute__((vector_size(4 * kLanes)));
using Vs32 = s32 __attribute__((vector_size(4 * kLanes)));
// Half of the lanes of a 64-bit register.
using Vu64 = u64 __attribute__((vector_size(4 * kLanes)));
using Vs64 = s64 __attribute__((vector_size(4 * kLanes)));
struct Wide {
  Vu64 low, high;
};

SIM_INLINE Vu32 Splat32(u32 value) { return Vu32{} + value; }
SIM_INLINE Vu64 Splat64(u64 value) { return Vu64{} + value; }

// Comparisons of integers, by AVX-512's numbers.
enum Test { kEq = 0, kLt = 1, kLe = 2, kNe = 4, kGe = 5, kGt = 6 };
