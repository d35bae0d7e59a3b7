// Checks a kernel launch as a device would, and runs it.
#pragma once

#include <cuda.h>

#include <array>

#include "graph.h"

namespace sim {

constexpr unsigned kDefaultSharedBytes = 48 << 10, kMaxSharedBytes = 163 << 10;

struct Launch {
  std::array<unsigned, 3> grid, block;
  unsigned dynamic_shared;
  CUstream stream;
  void** arguments;
};

CUresult LaunchKernel(CUfunction function, const Launch& launch);
// The launch with a copy of its arguments, to run later on any stream.
Work LaunchLater(CUfunction function, const Launch& launch);

// The threads whose registers fit a multiprocessor. It needs the devices' lock.
unsigned ThreadsByRegisters(CUfunction function);
// Resident blocks per multiprocessor.
int Occupancy(CUfunction function, int block_threads, size_t dynamic_shared);

}  // namespace sim
