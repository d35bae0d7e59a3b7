// Checks the int32 arithmetic of a compiled function, as `count_hooks.h` does a kernel's.
#pragma once

#include "runtime/hook/hook.h"

namespace tf_int64 {

// Call it before each op is translated. Arithmetic on constants is checked at once. Where the
// function has met a large tensor, other arithmetic gets a check that runs with it.
absl::Status CheckTranslatedArithmetic(tf::Device* device, tf::OpKernelContext* context);

}  // namespace tf_int64
