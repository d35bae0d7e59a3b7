#include "plans/core/updates.h"

#include "plans/core/parts.h"
#include "plans/core/totals.h"

namespace tf_int64::plans {

bool OrderShows(const Tensor& updates, Combine combine) {
  return combine != Combine::kMin && combine != Combine::kMax &&
         (combine == Combine::kAssign || combine == Combine::kDivide ||
          IsReal(updates.Parts().dtype));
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

Tensor RowsAt(Call& call, const Tensor& matrix, const Tensor& indices) {
  const Tensor found = call.Temporary(matrix.dtype, {indices.size(), Product(matrix.shape, 1)});
  Gather(call.queue(), matrix, indices, RowsOf(matrix, indices.size()), found);
  return found;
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

int64_t RowsInStretch(Call& call, int64_t width) {
  constexpr int64_t kIndexWeight = 32, kElementWeight = 8;
  return DivideUp(call.queue().piece(), kIndexWeight + kElementWeight * width);
}

RowTotals::RowTotals(Call& call, const Tensor& out, Combine combine, bool several)
    : call_(call),
      combine_(combine),
      out_(out),
      totals_(CastInPieces(call, out, several ? PartialType(out.dtype) : out.dtype)) {}

void RowTotals::Add(const Tensor& rows, const Tensor& part) {
  Scatter(call_.queue(), totals_, rows, RowsOf(totals_, rows.size()),
          CastTo(call_, part, totals_.dtype), combine_);
}

void RowTotals::Finish() { CastInPieces(call_, totals_, out_.dtype, out_); }

}  // namespace tf_int64::plans
