// A call of cuBLAS, cuFFT, cuSOLVER or cuSPARSE that computes on a stream.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <functional>

namespace sim {

// A library's status for each kind of Refusal. Success is 0 in all of them.
using Statuses = std::array<int, 3>;

// Runs `body` with the devices' lock held. It may run later, so it holds copies of what it needs.
int RunLibraryCall(const char* name, CUstream stream, const Statuses& statuses,
                   const std::function<void()>& body);

// Gives each core a run of a batch, `work(first, end)`. It must not throw.
void ShareBatch(int64_t batch, const std::function<void(int64_t, int64_t)>& work);

}  // namespace sim
