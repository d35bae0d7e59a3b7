// What the plans on our scatter kernel share.
#pragma once

#include "kernels/indexed.h"
#include "plans/core/call.h"

namespace tf_int64::plans {

// The kernel combines repeated indices in no fixed order. Whether that would show in the result.
bool OrderShows(const Tensor& updates, Combine combine);
// Declines if it would for that input, and the program wants the same bits in every run.
void RequireAnyOrder(const Call& call, int updates, Combine combine);

// For `entries` indices, each of which names a row of the table.
Lookup RowsOf(const Tensor& table, int64_t entries);

// `updates` must have the shape `leading`, followed by the table's axes that no index names.
void RequireUpdatesFit(const Tensor& table, const Lookup& lookup, Shape leading,
                       const Tensor& updates);

// Checks that, and scatters.
void Update(Call& call, const Tensor& table, const Tensor& indices, const Lookup& lookup,
            const Shape& leading, const Tensor& updates, Combine combine);

}  // namespace tf_int64::plans
