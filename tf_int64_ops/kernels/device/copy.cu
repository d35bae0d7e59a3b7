// Copies between two strided views.
#include "copy_units.cuh"
#include "runs.cuh"

namespace tf_int64::device {

template <int kBytes>
__device__ __forceinline__ void Copy(const CopyArguments& a) {
  CopyUnits<kBytes>(a.in, a.out, a.count, [&](Index position) { return a.map(position); });
}

template <int kBytes>
__device__ __forceinline__ void CopyRuns(const RunCopyArguments& a) {
  Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Offset chunk = a.chunks.Split(position);
  const Offsets run = a.runs(position);
  CopyChunk<kBytes>(a.out + run.out, a.bytes, chunk * kVectorBytes,
                    [&](Offset at) { return LoadAnywhere(a.in + run.in + at, a.input); });
}

}  // namespace tf_int64::device

#define COPY(bytes) TF_INT64_KERNEL(copy_##bytes, CopyArguments, Copy<bytes>)
COPY(1)
COPY(2)
COPY(4)
COPY(8)
COPY(16)

#define COPY_RUNS(bytes) TF_INT64_KERNEL(copy_runs_##bytes, RunCopyArguments, CopyRuns<bytes>)
COPY_RUNS(1)
COPY_RUNS(2)
COPY_RUNS(4)
COPY_RUNS(8)
