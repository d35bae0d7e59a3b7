// Views that several plans share.
#pragma once

#include "kernels/copy.h"
#include "kernels/indexed.h"
#include "plans/core/call.h"

namespace tf_int64::plans {

// The byte strides with which `in` is read when broadcast to `shape`, if it can be.
std::optional<Shape> BroadcastStrides(const Tensor& in, const Shape& shape);

// The axes of images whose channels come last, and of those whose channels come first.
namespace nhwc {
enum { kBatch, kHeight, kWidth, kChannels };
}
namespace nchw {
enum { kBatch, kChannels, kHeight, kWidth };
}

// By the op's `data_format`, if it has one.
bool ChannelsComeFirst(const CallSizes& call);
// Likewise, the axis of an image's height, or of a volume's depth.
int FirstSideAxis(const CallSizes& call);
// Likewise, the axis of the channels.
int ChannelAxis(const CallSizes& call, int rank);

// An axis that may count from the end, as one from the start.
int AxisIn(int rank, int64_t axis);
// A shape as three axes: all before `axis` joined, that axis, and all after it joined.
Shape Around(const Shape& shape, int axis);
namespace around {
enum { kOuter, kAlong, kInner };
}

// For indices whose last axis holds coordinates along the table's first axes.
Lookup LookupByCoordinates(const Shape& table, const Shape& indices);

// Input 0 as [outer, channels] or [outer, channels, inner], by the op's `data_format`.
Shape AroundChannels(const Call& call);
// The bias ops' stock kernels abort on such an input, and their shape functions reject it.
bool IsMatrixInNchw(const CallSizes& call);

// Makes the output of a walk over input 0 that starts `offset` bytes into it. A walk that only
// passes over aligned, contiguous memory becomes a view, as it does in stock TensorFlow.
void CopyToOutput(Call& call, const Axes& axes, int64_t offset = 0);

}  // namespace tf_int64::plans
