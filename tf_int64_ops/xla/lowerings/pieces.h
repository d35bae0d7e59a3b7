// Has TensorFlow lower an op for a part of its batch at a time, and joins the results. That is for
// the ops whose lowerings call a library, or are too slow to have been checked at real size.
#pragma once

#include "plans/core/call_sizes.h"
#include "runtime/hook/hook.h"

namespace tf_int64 {

// `whole_axes` is how many last axes of each input stay whole. The others are the batch, which the
// inputs broadcast.

// The elements of the largest such part of an input.
int64_t LargestWholePart(const CallSizes& call, int whole_axes);
// False, with nothing done, if the call needs no cut or its inputs don't go together.
bool LowerInPieces(tf::Device* device, tf::OpKernelContext* context, int whole_axes);

}  // namespace tf_int64
