// Sorted and sparse segment reductions of which even one column is too long for the stock kernel.
// It gets a stretch of the ids at a time.
#pragma once

#include "kernels/indexed.h"
#include "plans/reductions/segment_ops.h"

namespace tf_int64::plans {

// `out` is the output as a matrix.
void SortedSegmentsOfLongColumns(Call& call, Combine combine, Divisor divisor, const Tensor& out);
void SparseSegmentsOfLongColumns(Call& call, Divisor divisor, const Tensor& out);
// For either version.
void SparseGradientOfLongColumns(Call& call, Divisor divisor);

}  // namespace tf_int64::plans
