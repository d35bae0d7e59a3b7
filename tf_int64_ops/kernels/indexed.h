// Gathers from and scatters to a table of any size, by int32 or int64 indices.
#pragma once

#include "kernels/queue.h"

namespace tf_int64 {

using device::Combine;

// The table is [batch, outer, ...bounds, row], the indices [batch, entries, bounds.size()], and the
// dense array [batch, outer, entries, columns], which are the row's from `first_column` on.
struct Lookup {
  int64_t batch = 1, outer = 1, entries = 0;
  Shape bounds;  // At most kMaxAxes.
  int64_t row = 1, first_column = 0, columns = 1;
  bool wraps = false;  // Whether the first index is taken modulo its bound.
};

// An index that is out of bounds gives zeros.
void Gather(Queue& queue, const Tensor& table, const Tensor& indices, const Lookup& lookup,
            const Tensor& out);

// An index that is out of bounds is skipped. Repeated ones are combined in no fixed order.
// `updates` may be one real or integer number for all places. Complex numbers can be assigned,
// added and subtracted.
void Scatter(Queue& queue, const Tensor& table, const Tensor& indices, const Lookup& lookup,
             const Tensor& updates, Combine combine);

}  // namespace tf_int64
