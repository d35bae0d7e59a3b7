// The hook on a kernel's allocations, which sees a large output or temporary before it exists.
#pragma once

#include "runtime/hook/slots.h"

namespace tf_int64 {

// The self-test's tensors have this many elements, and no memory.
constexpr int64_t kSelfTestSize = int64_t{1} << 40;

std::vector<Slot> AllocationSlots();

}  // namespace tf_int64
