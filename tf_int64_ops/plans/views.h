// Views that several plans share.
#pragma once

#include "kernels/copy.h"
#include "plans/call.h"

namespace tf_int64::plans {

// The byte strides with which `in` is read when broadcast to `shape`, if it can be.
std::optional<Shape> BroadcastStrides(const Tensor& in, const Shape& shape);

// Input 0 as [outer, channels] or [outer, channels, inner], by the op's `data_format`.
Shape AroundChannels(const Call& call);

// Makes the output of a walk over input 0 that starts `offset` bytes into it. A walk that only
// passes over aligned, contiguous memory becomes a view, as it does in stock TensorFlow.
void CopyToOutput(Call& call, const Axes& axes, int64_t offset = 0);

}  // namespace tf_int64::plans
