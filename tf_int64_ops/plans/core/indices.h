// Tensors of indices: their widths, and the checks that some stock kernels make of them.
#pragma once

#include "plans/core/call.h"

namespace tf_int64::plans {

// An input as our kernels take indices: int32 or int64, in device memory.
Tensor DeviceIndices(Call& call, int input);

// For indices that are no more than a piece. Both are int64.
struct Distinct {
  Tensor values;
  Tensor places;  // Of each index among those.
};
Distinct DistinctIn(Call& call, const Tensor& indices);

// From the last index to the first, replaces one that is `taken` by -1, and marks any other.
void DropSuperseded(Shape& indices, std::vector<bool>& taken);

// In the next four, `indices` has one coordinate for each of `bounds` in each entry. They read
// the indices on the host, and throw InvalidArgument if one is out of bounds.
void RequireInside(Call& call, const Tensor& indices, const Shape& bounds);
// The entries must also be in row-major order, and none repeated.
void RequireSortedInside(Call& call, const Tensor& indices, const Shape& bounds);
// Each entry's flat index as an int64, or -1 if a later entry has the same.
Tensor LastOfEach(Call& call, const Tensor& indices, const Shape& bounds);

// The entries in rounds: each index's first, then each one's second, and so on.
struct Rounds {
  Tensor entries, flat_indices;  // Both int64.
  Shape ends;
};
Rounds InRounds(Call& call, const Tensor& indices, const Shape& bounds);

}  // namespace tf_int64::plans
