// Copies of an input's chunks into shared memory. From the A100 on, a thread goes on while one is
// under way, so that all of a tile's loads overlap.
#pragma once

#include "runs.cuh"

namespace tf_int64::device {

// The shared memory whose size the launch gives.
__device__ __forceinline__ char* LaunchShared() {
  extern __shared__ Chunk launch_shared[];
  return reinterpret_cast<char*>(launch_shared);
}

__device__ __forceinline__ void StageChunk(void* to, const char* chunk, const Span& array) {
  if (!Holds(array, chunk)) return Store(to, LoadByBytes(chunk, array));
#if __CUDA_ARCH__ >= 800
  const unsigned place = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(place), "l"(chunk)
               : "memory");
#else
  Store(to, Load<Chunk>(chunk));
#endif
}

// Stages the chunks that a run touches, which `threads` threads share. The run then starts
// `LeadOf(run)` bytes past `to`.
__device__ __forceinline__ void StageRun(char* to, const char* run, int bytes, int thread,
                                         int threads, const Span& array) {
  const int lead = LeadOf(run);
#pragma unroll 1
  for (int at = thread * kVectorBytes; at < lead + bytes; at += threads * kVectorBytes)
    StageChunk(to + at, run - lead + at, array);
}

// Waits for all that the block's threads have staged.
__device__ __forceinline__ void AwaitStaged() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace tf_int64::device
