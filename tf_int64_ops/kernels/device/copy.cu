// Copies between two strided views.
#include "copy_units.cuh"
#include "runs.cuh"

namespace tf_int64::device {

template <int kBytes>
__device__ __forceinline__ void Copy(const CopyArguments& a) {
  CopyUnits<kBytes>(a.in, a.out, a.count, [&](Index position) { return a.map(position); });
}

// `read(in, at)` gives the 16 bytes that belong at an offset in the run whose input starts at `in`.
template <int kBytes, class Read>
__device__ __forceinline__ void WriteRuns(const RunCopyArguments& a, Read read) {
  Index position = blockIdx.x * kBlockThreads + threadIdx.x;
  if (position >= a.count) return;
  const Offset chunk = a.chunks.Split(position);
  const Offsets run = a.runs(position);
  CopyChunk<kBytes>(a.out + run.out, a.bytes, chunk * kVectorBytes,
                    [&](Offset at) { return read(a.in + run.in, at); });
}

template <int kBytes>
__device__ __forceinline__ void CopyRuns(const RunCopyArguments& a) {
  WriteRuns<kBytes>(a, [&](const char* in, Offset at) { return LoadAnywhere(in + at, a.input); });
}

// Each run repeats one unit of the input.
template <int kBytes>
__device__ __forceinline__ void FillRuns(const RunCopyArguments& a) {
  WriteRuns<kBytes>(a, [](const char* in, Offset) {
    const auto repeated = Load<Unit<kBytes>>(in);
    Vector<Unit<kBytes>, kVectorBytes / kBytes> units;
#pragma unroll
    for (auto& unit : units.at) unit = repeated;
    return BitCast<Chunk>(units);
  });
}

}  // namespace tf_int64::device

#define COPY(bytes) TF_INT64_KERNEL(copy_##bytes, CopyArguments, Copy<bytes>)
COPY(1)
COPY(2)
COPY(4)
COPY(8)
COPY(16)

#define COPY_RUNS(bytes)                                                \
  TF_INT64_KERNEL(copy_runs_##bytes, RunCopyArguments, CopyRuns<bytes>) \
  TF_INT64_KERNEL(fill_runs_##bytes, RunCopyArguments, FillRuns<bytes>)
COPY_RUNS(1)
COPY_RUNS(2)
COPY_RUNS(4)
COPY_RUNS(8)
