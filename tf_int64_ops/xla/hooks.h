// The two places at which a compiled function is corrected.
//
// TensorFlow first lowers each op to XLA's instructions, and some lowerings hold a size in an int.
// What is lost there can't be seen in the finished program, so `lowerings/` catches it op by op.
// XLA's own kernels index in 64 bits, but its libraries and some of its counts do not. `passes/`
// therefore goes over the program before the GPU compiler does, when all of its shapes are known.
#pragma once

#include <vector>

#include "runtime/hook/slots.h"

namespace tf_int64 {

std::vector<Slot> XlaSlots();

}  // namespace tf_int64
