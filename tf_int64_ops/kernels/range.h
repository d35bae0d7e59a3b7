// Arithmetic sequences of any length, of int64 or a real type. Not of float16, in which
// TensorFlow can count only to 65,504.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

// `start` and `delta` point to host memory, and are of the output's type.
void Range(Queue& queue, const void* start, const void* delta, const Tensor& out);

}  // namespace tf_int64
