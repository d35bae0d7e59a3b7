// The strided copies that go through tiles in shared memory.
#pragma once

#include "kernels/axes.h"
#include "kernels/queue.h"

namespace tf_int64 {

// The input is contiguous along `a` and the output along `b`, in elements of `unit` bytes.
struct Transposition {
  const char* in;
  char* out;
  Axes batch;
  Axis a, b;
  int unit;
};

bool IsWorthTiles(const Axis& a, const Axis& b, int unit);
void Transpose(Queue& queue, const Transposition& work);

}  // namespace tf_int64
