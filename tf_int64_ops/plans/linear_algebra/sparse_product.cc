// The product of a sparse matrix and a dense one.

#include "plans/core/cut.h"
#include "plans/core/indices.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"
#include "plans/core/updates.h"

namespace tf_int64::plans {
namespace {

namespace sparse_matmul {
enum Input { kAIndices, kAValues, kAShape, kB };
}

// The dense matrix's rows of these numbers, or its columns if it is taken as its adjoint.
Tensor FactorsFor(Call& call, const Tensor& numbers) {
  const Tensor dense = call.input(sparse_matmul::kB);
  if (!call.flag("adjoint_b")) return RowsAt(call, dense, numbers);
  const Lookup lookup{/*batch=*/1, /*outer=*/dense.shape[0], numbers.size(),
                      /*bounds=*/{dense.shape[1]}};
  const Tensor found = call.Temporary(dense.dtype, {dense.shape[0], numbers.size()});
  Gather(call.queue(), dense, numbers, lookup, found);
  return found;
}

// Some stored values at a time make a small product: it has only their rows of the result, and a
// factor for each. An inner index that is out of range stays so, and gives NaN as it does on stock.
void SparseProductOfLongColumns(Call& call, const Tensor& out, int64_t inner) {
  using namespace sparse_matmul;
  FillWith(call, out, nullptr);
  if (!call.size(kB) || !out.size()) return;
  const int64_t count = call.size(kAValues), width = out.shape[1];
  const int64_t step = RowsInStretch(call, width);
  const int outer_axis = call.flag("adjoint_a") ? 1 : 0, inner_axis = 1 - outer_axis;
  RowTotals totals(call, out, Combine::kAdd, /*several=*/count > step);
  ForEachBox({count}, step, [&](const Box& box) {
    const int64_t size = box.shape[0];
    const auto indices_along = [&](int axis) {
      const Tensor column = Read(call, call.input(kAIndices), {{box.first, axis}, {size, 1}});
      return CastTo(call, column.Flat(), Type::kInt64);
    };
    const Distinct rows = DistinctIn(call, indices_along(outer_axis));
    const Tensor terms = indices_along(inner_axis);
    const Tensor wrapped = Apply(call, "FloorMod", {terms, Scalar(call, Type::kInt64, inner)});
    const Tensor places = Apply(call, "SelectV2",
                                {Apply(call, "Equal", {terms, wrapped}), Counting(call, size),
                                 Scalar(call, Type::kInt64, int64_t{-1})});
    const Tensor indices = call.Temporary(Type::kInt64, {size, 2});
    Write(call, rows.places.View(0, {size, 1}), indices, {0, outer_axis});
    Write(call, places.View(0, {size, 1}), indices, {0, inner_axis});
    Shape shape(2, size);
    shape[outer_axis] = rows.values.size();
    const Tensor part = call.Temporary(PartialType(out.dtype), {rows.values.size(), width});
    call.RunStock({{kAIndices, indices},
                   {kAValues, call.input(kAValues).View(box.first, box.shape)},
                   {kAShape, shape},
                   {kB, FactorsFor(call, terms)}},
                  {part}, {{"Tindices", Type::kInt64}});
    totals.Add(rows.values, part);
  });
  totals.Finish();
}

// The kernel has a thread for each stored value (v) and each column of the result, and adds up
// 16-bit numbers in a float32 temporary.
void SparseProduct(Call& call) {
  using namespace sparse_matmul;
  const Tensor out = call.AllocateOutput();
  const int64_t inner = call.dim(kB, call.flag("adjoint_b") ? 1 : 0);
  if (std::max(inner, out.shape[0]) > call.limit())
    return SparseProductOfLongColumns(call, out, inner);
  Cut cut(call, /*spread=*/out.element_bytes == 2 ? 2 : 1);
  cut.In(kAIndices, "v.").In(kAValues, "v").In(kB, call.flag("adjoint_b") ? "n." : ".n");
  cut.Out(out, ".n").Hidden({call.size(kAValues), out.shape[1]}, "vn").Run();
}

// The result's columns are the dense matrix's axis that is not summed over.
double SparseProductBound(const CallSizes& call) {
  using namespace sparse_matmul;
  if (call.rank(kB) != 2) return 0;
  const int column_axis = call.flag("adjoint_b") ? 0 : 1;
  const int64_t rows = call.integer(kAShape, call.flag("adjoint_a") ? 1 : 0);
  return static_cast<double>(call.dim(kB, column_axis)) * std::max(call.size(kAValues), rows);
}

}  // namespace

void AddSparseProductRules(RuleTable& table) {
  table.For("SparseTensorDenseMatMul").Plan("product", SparseProduct).WorkBound(SparseProductBound);
}

}  // namespace tf_int64::plans
