#include "plans/core/updates.h"

namespace tf_int64::plans {

bool OrderShows(const Tensor& updates, Combine combine) {
  return combine != Combine::kMin && combine != Combine::kMax &&
         (combine == Combine::kAssign || combine == Combine::kDivide ||
          IsReal(updates.Parts().dtype));
}

void RequireAnyOrder(const Call& call, int updates, Combine combine) {
  if (call.deterministic() && OrderShows(call.input(updates), combine)) throw Declined();
}

Lookup RowsOf(const Tensor& table, int64_t entries) {
  if (table.rank() == 0) throw InvalidArgument("the table must have at least 1 axis");
  const int64_t row = Product(table.shape, 1);
  Lookup lookup;
  lookup.entries = entries;
  lookup.bounds = {table.shape[0]};
  lookup.row = lookup.columns = row;
  return lookup;
}

void RequireUpdatesFit(const Tensor& table, const Lookup& lookup, Shape leading,
                       const Tensor& updates) {
  leading.insert(leading.end(), table.shape.begin() + lookup.bounds.size(), table.shape.end());
  if (updates.shape != leading) {
    throw InvalidArgument("the updates' shape does not fit the indices and the table");
  }
}

void Update(Call& call, const Tensor& table, const Tensor& indices, const Lookup& lookup,
            const Shape& leading, const Tensor& updates, Combine combine) {
  RequireUpdatesFit(table, lookup, leading, updates);
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

}  // namespace tf_int64::plans
