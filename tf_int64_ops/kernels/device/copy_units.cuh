// The loop that every copying kernel shares.
#pragma once

#include "numbers.cuh"

namespace tf_int64::device {

// Copies `count` units. `locate(position)` gives the offsets of each. A warp takes 32 neighbouring
// positions at a time.
template <int kBytes, class Locate>
__device__ __forceinline__ void CopyUnits(const char* in, char* out, Index count, Locate locate) {
  const Index first = blockIdx.x * (kBlockThreads * kCopiesPerThread) + threadIdx.x;
  Unit<kBytes> units[kCopiesPerThread];
  Offset targets[kCopiesPerThread];
#pragma unroll
  for (int i = 0; i < kCopiesPerThread; ++i) {
    if (first + i * kBlockThreads >= count) break;
    const Offsets at = locate(first + i * kBlockThreads);
    units[i] = Load<Unit<kBytes>>(in + at.in);
    targets[i] = at.out;
  }
#pragma unroll
  for (int i = 0; i < kCopiesPerThread; ++i) {
    if (first + i * kBlockThreads >= count) break;
    Store(out + targets[i], units[i]);
  }
}

}  // namespace tf_int64::device
