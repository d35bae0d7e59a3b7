// Arithmetic sequences of any length, of a real type or int64.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

// `start` and `delta` point to host memory, and are of the output's type.
void Range(Queue& queue, const void* start, const void* delta, const Tensor& out);

}  // namespace tf_int64
