// What the plans on our scatter kernel share.
#pragma once

#include "kernels/indexed.h"
#include "plans/core/call.h"

namespace tf_int64::plans {

// The kernel combines repeated indices in no fixed order. Whether that would show in the result.
bool OrderShows(const Tensor& updates, Combine combine);

// For `entries` indices, each of which names a row of the table.
Lookup RowsOf(const Tensor& table, int64_t entries);
// A copy of those rows, as a matrix. An index that is out of range gives zeros.
Tensor RowsAt(Call& call, const Tensor& matrix, const Tensor& indices);

// `updates` must have the shape `leading`, followed by the table's axes that no index names.
void RequireUpdatesFit(const Tensor& table, const Lookup& lookup, Shape leading,
                       const Tensor& updates);

// Checks that, and scatters.
void Update(Call& call, const Tensor& table, const Tensor& indices, const Lookup& lookup,
            const Shape& leading, const Tensor& updates, Combine combine);

// How many rows of this width to take at a time, where each also has indices in int64 to sort.
int64_t RowsInStretch(Call& call, int64_t width);

// Totals for the rows of a matrix of any height, from parts that each have some of its rows. They
// come out alike in every run.
class RowTotals {
 public:
  // `out` has the first values. If it has 16 bits and there are `several` parts, the totals are a
  // copy of it in float32.
  RowTotals(Call& call, const Tensor& out, Combine combine, bool several);
  // `part` has a row for each of `rows`, none of which is repeated. One out of range is skipped.
  void Add(const Tensor& rows, const Tensor& part);
  void Finish();

 private:
  Call& call_;
  const Combine combine_;
  const Tensor out_, totals_;
};

}  // namespace tf_int64::plans
