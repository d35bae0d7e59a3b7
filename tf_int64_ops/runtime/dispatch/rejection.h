// Has the stock kernel say what is wrong with an invalid call, so that a large call raises the same
// error as a small one.
#pragma once

#include "runtime/hook/hook.h"

namespace tf_int64 {

// The kernel's own error with `ours` added, or just `ours` if the kernel gets as far as to
// allocate.
absl::Status AsStockRejects(tf::Device* device, tf::OpKernelContext* context,
                            const absl::Status& ours);

}  // namespace tf_int64
