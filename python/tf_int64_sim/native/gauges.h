// How much more of the host's memory this process may take. `allowance.py` chooses the bounds.
#pragma once

#include <cstdint>

namespace sim {

// In bytes, by the tightest bound. It is negative when one is exceeded.
int64_t HostRoom();

}  // namespace sim
