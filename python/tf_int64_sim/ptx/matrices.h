// The tensor cores' instructions. A warp holds a matrix as fragments: lane l has, of row l / 4, the
// l % 4-th word of every four. These run when a thread goes on after its warp's exchange.
#pragma once

#include "intrinsics.h"

// Lanes 8 * matrix and up have each offered the address of one row of eight 16-bit numbers.
template <bool kTransposes>
SIM_INLINE u32 LoadFragment(Block* b, const Thread* t, int matrix) {
  const u32 group = t->lane / 4, place = t->lane % 4;
  const auto row = [&](u32 index) { return Shared<16>(b, b->exchanged[8 * matrix + index]); };
  if (!kTransposes) return Load<u32>(row(group) + 4 * place);
  return Load<u16>(row(2 * place) + 2 * group) | u32{Load<u16>(row(2 * place + 1) + 2 * group)}
                                                     << 16;
}

// A lane's operands. It may offer the next ones before the others have read these, so two are kept.
struct Fragments {
  struct Operands {
    u32 a[4], b[2];  // Even words of `a` are of the upper eight rows.
  } offered[2];
  u32 latest;

  void Offer(const Operands& operands) { offered[latest ^= 1] = operands; }
};

// The sum of the products of the numbers in two words.
SIM_INLINE f32 Terms_f16(u32 a, u32 b) {
  return Decode_f16(a) * Decode_f16(b) + Decode_f16(a >> 16) * Decode_f16(b >> 16);
}
SIM_INLINE f32 Terms_bf16(u32 a, u32 b) {
  return Decode_bf16(a) * Decode_bf16(b) + Decode_bf16(a >> 16) * Decode_bf16(b >> 16);
}
SIM_INLINE f32 Terms_tf32(u32 a, u32 b) {
  return Decode_f32(a & kTf32Bits) * Decode_f32(b & kTf32Bits);
}

// Adds this lane's part of a 16 by 8 product to `sums`: two columns of two rows.
template <int kWords, f32 (*Terms)(u32, u32), class Frame>
static __attribute__((noinline)) void Multiply(const Frame* warp, u32 lane, f32 (&sums)[4]) {
  const u32 latest = warp[lane].fragments.latest;
  const auto of = [&](u32 other) -> auto& { return warp[other].fragments.offered[latest]; };
  for (u32 i = 0; i < 4; ++i) {
    const u32 row = lane / 4, column = 2 * (lane % 4) + i % 2;
    for (u32 place = 0; place < 4; ++place) {
      for (u32 word = 0; word < kWords; ++word) {
        sums[i] += Terms(of(4 * row + place).a[2 * word + i / 2], of(4 * column + place).b[word]);
      }
    }
  }
}
