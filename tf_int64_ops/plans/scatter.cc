// Scatter: our kernel updates a variable, a copy of a tensor, or a new tensor.
#include "kernels/indexed.h"
#include "plans/indices.h"
#include "plans/parts.h"
#include "plans/plans.h"
#include "plans/totals.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

// Our kernel combines repeated indices in no fixed order.
void RequireAnyOrder(const Call& call, int updates, Combine combine) {
  const bool order_shows = combine != Combine::kMin && combine != Combine::kMax &&
                           (combine == Combine::kAssign || combine == Combine::kDivide ||
                            IsReal(call.input(updates).Parts().dtype));
  if (order_shows && call.deterministic()) throw Declined();
}

Lookup RowsOf(const Tensor& table, int64_t entries) {
  if (table.rank() == 0) throw InvalidArgument("the table must have at least 1 axis");
  const int64_t row = Product(table.shape, 1);
  return {1, 1, entries, {table.shape[0]}, row, 0, row};
}

// `updates` must have the shape `leading`, followed by the table's axes that no index names.
void RequireUpdatesFit(const Tensor& table, const Lookup& lookup, Shape leading,
                       const Tensor& updates) {
  leading.insert(leading.end(), table.shape.begin() + lookup.bounds.size(), table.shape.end());
  if (updates.shape != leading)
    throw InvalidArgument("the updates' shape does not fit the indices and the table");
}

void Update(Call& call, const Tensor& table, const Tensor& indices, const Lookup& lookup,
            const Shape& leading, const Tensor& updates, Combine combine) {
  RequireUpdatesFit(table, lookup, leading, updates);
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

// A stock kernel leaves some scatters to the CPU, which rejects an index that is out of bounds, and
// assigns in order.
void ScatterAsOnHost(Call& call, const Tensor& table, Tensor indices, Lookup lookup,
                     const Tensor& updates, Combine combine) {
  if (combine == Combine::kAssign) {
    indices = LastOfEach(call, indices, lookup.bounds);
    lookup.bounds = {Product(lookup.bounds)};
  } else {
    RequireInside(call, indices, lookup.bounds);
  }
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

void UpdateByCoordinates(Call& call, const Tensor& table, int first_input, Combine combine) {
  Tensor indices = DeviceIndices(call, first_input);
  if (indices.rank() == 1) indices.shape.push_back(1);
  const Lookup lookup = LookupByCoordinates(table.shape, indices.shape);
  const Tensor updates = call.input(first_input + 1);
  RequireUpdatesFit(table, lookup, {indices.shape.begin(), indices.shape.end() - 1}, updates);
  if (call.deterministic()) return ScatterAsOnHost(call, table, indices, lookup, updates, combine);
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

// The value of an empty segment, as its bits.
uint64_t IdentityOf(Combine combine, Type type) {
  struct Bits {
    Type type;
    uint64_t one, highest, lowest;
  };
  constexpr Bits kBits[] = {{Type::kFloat16, 0x3c00, 0x7bff, 0xfbff},
                            {Type::kBfloat16, 0x3f80, 0x7f7f, 0xff7f},
                            {Type::kFloat32, 0x3f800000, 0x7f7fffff, 0xff7fffff},
                            {Type::kFloat64, 0x3ffull << 52, ~(0x801ull << 52), ~(1ull << 52)},
                            {Type::kInt32, 1, 0x7fffffff, 0x80000000},
                            {Type::kInt64, 1, ~(1ull << 63), 1ull << 63}};
  for (const Bits& bits : kBits) {
    if (bits.type != type) continue;
    return combine == Combine::kMultiply ? bits.one
           : combine == Combine::kMin    ? bits.highest
                                         : bits.lowest;
  }
  throw Declined();
}

// A total of a large tensor raises where int32 would wrap.
void SumSegmentsInInt64(Call& call) {
  const Tensor data = call.input(0), ids = DeviceIndices(call, 1), out = call.AllocateOutput();
  const Lookup whole = RowsOf(out, ids.size());
  RequireUpdatesFit(out, whole, ids.shape, data);
  if (out.size() == 0) return;
  const Tensor totals = call.Temporary(Type::kInt64, out.shape);
  FillWith(call, totals, nullptr);
  const int64_t rows = std::max<int64_t>(call.queue().piece() / kInt64Weight / whole.row, 1);
  ForEachBox({ids.size()}, rows, [&](const Box& box) {
    const Tensor terms = data.View(box.first * whole.row, {box.shape[0], whole.row});
    Scatter(call.queue(), totals, ids.View(box.first, box.shape), RowsOf(out, box.shape[0]),
            CastTo(call, terms, Type::kInt64), Combine::kAdd);
  });
  RequireTotalsFitInt32(call, totals);
  CastTo(call, totals, Type::kInt32, out);
}

}  // namespace

void ScatterRows(Call& call, Combine combine) {
  RequireAnyOrder(call, 2, combine);
  call.Lock(/*writes=*/true);
  const Tensor table = call.input(0), indices = DeviceIndices(call, 1), updates = call.input(2);
  const Lookup lookup = RowsOf(table, indices.size());
  if (updates.rank() > 0) {
    RequireUpdatesFit(table, lookup, indices.shape, updates);
  } else if (IsComplex(table.dtype) && combine != Combine::kAssign) {
    throw Declined();
  }
  const bool is_resource = call.has_attribute("dtype");  // A reference's type is named T.
  const bool is_integral = IsInteger(table.dtype) || table.dtype == Type::kBool;
  if (call.deterministic() || (is_resource && is_integral)) {
    return ScatterAsOnHost(call, table, indices, lookup, updates, combine);
  }
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

// The stock kernel has a thread for each place that a scalar update goes to.
bool SpreadsScalarTooFar(const CallSizes& call) {
  if (call.rank(2) != 0 || call.size(1) < 2) return false;
  const Shape table = call.variable_shape();
  return !table.empty() && 1.0 * call.size(1) * Product(table, 1) > call.limit();
}

void ScatterToVariable(Call& call, Combine combine) {
  RequireAnyOrder(call, 2, combine);
  call.Lock(/*writes=*/true);
  UpdateByCoordinates(call, call.input(0), 1, combine);
}

void ScatterToCopy(Call& call, Combine combine) {
  RequireAnyOrder(call, 2, combine);
  UpdateByCoordinates(call, OutputAsCopyOf(call, 0), 1, combine);
}

void ScatterToZeros(Call& call) {
  RequireAnyOrder(call, 1, Combine::kAdd);
  const Tensor out = call.AllocateOutput();
  FillWith(call, out, nullptr);
  UpdateByCoordinates(call, out, 0, Combine::kAdd);
}

// The output is the first input itself, and an index counts modulo its rows.
void ScatterInPlace(Call& call, Combine combine) {
  RequireAnyOrder(call, 2, combine);
  const Tensor table = call.input(0), indices = DeviceIndices(call, 1);
  Lookup lookup = RowsOf(table, indices.size());
  lookup.wraps = true;
  Update(call, table, indices, lookup, {indices.size()}, call.input(2), combine);
  call.AliasOutput(0, 0, 0);
}

void UnsortedSegments(Call& call, Combine combine) {
  if (combine == Combine::kAdd && call.output_type() == Type::kInt32 &&
      Product(call.output_shape()) <= call.queue().piece() / kInt64Weight) {
    return SumSegmentsInInt64(call);
  }
  if (call.deterministic()) return SegmentsByColumns(call);
  RequireAnyOrder(call, 0, combine);
  const Tensor ids = DeviceIndices(call, 1), out = call.AllocateOutput();
  const uint64_t identity = combine == Combine::kAdd ? 0 : IdentityOf(combine, out.dtype);
  FillWith(call, out, identity ? &identity : nullptr);
  Update(call, out, ids, RowsOf(out, ids.size()), ids.shape, call.input(0), combine);
}

// The inputs are the indices, the dense shape, the values or one for all, and the default.
void SparseToDense(Call& call) {
  const Tensor out = call.AllocateOutput(), values = call.input(2);
  Tensor indices = DeviceIndices(call, 0);
  indices.shape.resize(std::max(indices.rank(), 2), 1);
  if (indices.rank() != 2 || indices.shape[1] != out.rank() || call.size(3) != 1 ||
      (values.rank() > 0 && values.shape != Shape{indices.shape[0]})) {
    throw InvalidArgument(
        "the shapes of the indices, the values and the default do not fit together");
  }
  if (call.flag("validate_indices")) RequireSortedInside(call, indices, out.shape);
  FillWith(call, out, OnHost(call, 3));
  Scatter(call.queue(), out, indices, LookupByCoordinates(out.shape, indices.shape), values,
          Combine::kAssign);
}

// The inputs are the indices, the depth, and the values for on and off. The new axis is the last.
void OneHot(Call& call) {
  if (call.rank(2) != 0 || call.rank(3) != 0) {
    throw InvalidArgument("on_value and off_value must be scalars");
  }
  const Tensor out = call.AllocateOutput(), indices = call.input(0);
  FillWith(call, out, Download<char>(call, call.input(3)).data());
  Lookup lookup;
  lookup.batch = indices.size(), lookup.entries = 1, lookup.bounds = {out.shape.back()};
  Scatter(call.queue(), out, indices, lookup, call.input(2), Combine::kAssign);
}

// The indices are in host memory, and come first. Where one is repeated, the last wins.
void Stitch(Call& call) {
  const int count = call.input_count() / 2;
  const Tensor out = call.AllocateOutput();
  std::vector<bool> taken(out.shape[0]);
  FillWith(call, out, nullptr);
  for (int i = count; i-- > 0;) {
    Shape rows = call.integers(i);
    DropSuperseded(rows, taken);
    Update(call, out, Upload(call, Type::kInt64, rows), RowsOf(out, rows.size()),
           call.input(i).shape, call.input(count + i), Combine::kAssign);
  }
}

}  // namespace tf_int64::plans
