// The band of each of a batch of matrices, of any size and element type.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

using device::Band;

// Writes matrices whose band comes from `inside`, which is `packed` or else like the output. The
// rest comes from `outside`, which is one element or else like the output.
void WriteMatrices(Queue& queue, const Band& band, const Tensor& inside, bool packed,
                   const Tensor& outside, const Tensor& out);

// Packs the band of `matrices`, and fills up the shorter diagonals with the element `padding`.
void WriteDiagonals(Queue& queue, const Band& band, const Tensor& matrices, const Tensor& padding,
                    const Tensor& out);

}  // namespace tf_int64
