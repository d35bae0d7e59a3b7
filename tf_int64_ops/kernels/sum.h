// Sums over any axes of a real tensor of any size, accumulated in float32 or wider.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

// A summing thread has at least this many terms, or the partial sums would cost more than they
// save.
constexpr int64_t kMinTermsPerThread = 64;

// Writes `scale` times the sum over the axes marked in `summed`. Only the size of `out` counts, not
// its shape. It takes about 32 MiB of scratch at most.
void Sum(Queue& queue, const Tensor& in, const std::vector<bool>& summed, const Tensor& out,
         double scale = 1);

// As Sum, of the elements' squares. With `root`, it is the sum's square root that is scaled.
void SumOfSquares(Queue& queue, const Tensor& in, const std::vector<bool>& summed,
                  const Tensor& out, double scale, bool root);

// Marks `axes`, which may count from the end and may repeat.
std::vector<bool> MarkAxes(size_t rank, const Shape& axes);

}  // namespace tf_int64
