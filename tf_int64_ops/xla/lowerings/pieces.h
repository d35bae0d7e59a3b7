// Has TensorFlow lower an op for a piece of its tensors, and runs that in a loop. That is for the
// ops whose lowerings call a library, sort, or hold many copies of their inputs.
#pragma once

#include "plans/core/call_sizes.h"
#include "xla/lowerings/stock.h"

namespace tf_int64 {

// `whole_axes` is how many last axes of each input stay whole. The others are the batch, which the
// inputs broadcast.

// The elements of the largest such part of an input.
int64_t LargestWholePart(const CallSizes& call, int whole_axes);

// Each is false, with nothing done, if the call needs no cut or its inputs don't go together.
bool LowerInPieces(Translation& call, int whole_axes);
bool LowerApproximateTopK(Translation& call, const xla::Shape& x);
bool LowerLongSegmentRows(Translation& call, const xla::Shape& x);

// Lowers a large batch whose length depends on data as if it were at its longest, and gives the
// results that length. One sample of the input with the most axes has `sample_rank` of them.
bool LowerAtLongest(Translation& call, int sample_rank);

}  // namespace tf_int64
