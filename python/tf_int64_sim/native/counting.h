// Counts what a launch does, from a sample of its blocks.
#pragma once

#include "block_runner.h"
#include "module.h"

namespace sim {

// Logs `counts IMAGE` and then, after a tab, the estimates for the whole grid as JSON.
std::optional<BlockFault> CountGrid(CUfunction function, const Block& launch, uint64_t blocks);

}  // namespace sim
