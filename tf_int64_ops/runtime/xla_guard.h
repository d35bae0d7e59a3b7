// The guard for compiled functions: an op that has not been shown to be right under XLA raises.
#pragma once

#include "runtime/hook.h"

namespace tf_int64 {

// Fails if such an op has a large input, or a large output once it has been translated.
absl::Status GuardUnderXla(tf::OpKernelContext* context);

}  // namespace tf_int64
