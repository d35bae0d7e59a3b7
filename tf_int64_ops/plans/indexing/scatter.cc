// Scatter: our kernel updates a variable, a copy of a tensor, or a new tensor.

#include "kernels/indexed.h"
#include "plans/core/indices.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/core/updates.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

// The table is a variable or a tensor.
namespace scatter_op {
enum Input { kTable, kIndices, kUpdates };
}

namespace scatter_nd {
enum Input { kIndices, kUpdates, kShape };
}

namespace sparse_to_dense {
enum Input { kSparseIndices, kOutputShape, kSparseValues, kDefaultValue };
}

namespace one_hot {
enum Input { kIndices, kDepth, kOnValue, kOffValue };
}

// No launch has an index twice, so each row takes its updates in their order.
void ScatterInRounds(Call& call, const Tensor& table, const Tensor& indices, Lookup lookup,
                     const Tensor& updates, Combine combine) {
  const Rounds rounds = InRounds(call, indices, lookup.bounds);
  Lookup among_updates = lookup;
  among_updates.bounds = {lookup.entries};
  lookup.bounds = {Product(lookup.bounds)};
  const int64_t step = std::min(DivideUp(call.queue().piece() / 4 + 1, lookup.row), lookup.entries);
  const Tensor room = TemporaryLike(call, updates.View(0, {step, lookup.row}));
  int64_t first = 0;
  for (int64_t end : rounds.ends) {
    for (int64_t count; (count = std::min(step, end - first)); first += count) {
      const Tensor part = room.View(0, {count, lookup.row});
      lookup.entries = among_updates.entries = count;
      Gather(call.queue(), updates, rounds.entries.View(first, {count}), among_updates, part);
      Scatter(call.queue(), table, rounds.flat_indices.View(first, {count}), lookup, part, combine);
    }
  }
}

// A stock kernel leaves some scatters to the CPU, which rejects an index that is out of bounds, and
// takes the updates in order.
void ScatterAsOnHost(Call& call, const Tensor& table, Tensor indices, Lookup lookup,
                     const Tensor& updates, Combine combine) {
  if (combine == Combine::kAssign) {
    indices = LastOfEach(call, indices, lookup.bounds);
    lookup.bounds = {Product(lookup.bounds)};
  } else if (call.deterministic() && updates.rank() && updates.size() &&
             OrderShows(updates, combine)) {
    return ScatterInRounds(call, table, indices, lookup, updates, combine);
  } else {
    RequireInside(call, indices, lookup.bounds);
  }
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

// The updates are the input after the indices.
void UpdateByCoordinates(Call& call, const Tensor& table, int indices_input, Combine combine) {
  Tensor indices = DeviceIndices(call, indices_input);
  if (indices.rank() == 1) indices.shape.push_back(1);
  const Lookup lookup = LookupByCoordinates(table.shape, indices.shape);
  const Tensor updates = call.input(indices_input + 1);
  RequireUpdatesFit(table, lookup, {indices.shape.begin(), indices.shape.end() - 1}, updates);
  if (call.deterministic()) return ScatterAsOnHost(call, table, indices, lookup, updates, combine);
  Scatter(call.queue(), table, indices, lookup, updates, combine);
}

void ScatterRows(Call& call, Combine combine) {
  using namespace scatter_op;
  call.Lock(/*writes=*/true);
  const Tensor table = call.input(kTable), indices = DeviceIndices(call, kIndices),
               updates = call.input(kUpdates);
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
  using namespace scatter_op;
  if (call.rank(kUpdates) != 0 || call.size(kIndices) < 2) return false;
  const Shape table = call.variable_shape();
  return !table.empty() && 1.0 * call.size(kIndices) * Product(table, 1) > call.limit();
}

void ScatterToVariable(Call& call, Combine combine) {
  using namespace scatter_op;
  call.Lock(/*writes=*/true);
  UpdateByCoordinates(call, call.input(kTable), kIndices, combine);
}

void ScatterToCopy(Call& call, Combine combine) {
  using namespace scatter_op;
  UpdateByCoordinates(call, OutputAsCopyOf(call, kTable), kIndices, combine);
}

void ScatterToZeros(Call& call) {
  using namespace scatter_nd;
  const Tensor out = call.AllocateOutput();
  FillWith(call, out, nullptr);
  UpdateByCoordinates(call, out, kIndices, Combine::kAdd);
}

// The output is the first input itself, and an index counts modulo its rows.
void ScatterInPlace(Call& call, Combine combine) {
  using namespace scatter_op;
  const Tensor table = call.input(kTable), indices = DeviceIndices(call, kIndices),
               updates = call.input(kUpdates);
  Lookup lookup = RowsOf(table, indices.size());
  RequireUpdatesFit(table, lookup, {indices.size()}, updates);
  if (call.deterministic() && table.size()) {
    Shape rows = DownloadIntegers(call, indices);
    for (int64_t& row : rows) row = (row % table.shape[0] + table.shape[0]) % table.shape[0];
    ScatterAsOnHost(call, table, Upload(call, Type::kInt64, rows), lookup, updates, combine);
  } else {
    lookup.wraps = true;
    Scatter(call.queue(), table, indices, lookup, updates, combine);
  }
  call.AliasOutput(0, kTable, /*first=*/0);
}

// There may be one value for all of the indices.
void SparseToDense(Call& call) {
  using namespace sparse_to_dense;
  const Tensor out = call.AllocateOutput(), values = call.input(kSparseValues);
  Tensor indices = DeviceIndices(call, kSparseIndices);
  indices.shape.resize(std::max(indices.rank(), 2), 1);
  if (indices.rank() != 2 || indices.shape[1] != out.rank() || call.size(kDefaultValue) != 1 ||
      (values.rank() > 0 && values.shape != Shape{indices.shape[0]})) {
    throw InvalidArgument(
        "the shapes of the indices, the values and the default do not fit together");
  }
  if (call.flag("validate_indices")) RequireSortedInside(call, indices, out.shape);
  FillWith(call, out, OnHost(call, kDefaultValue));
  Scatter(call.queue(), out, indices, LookupByCoordinates(out.shape, indices.shape), values,
          Combine::kAssign);
}

// The new axis is the last.
void OneHot(Call& call) {
  using namespace one_hot;
  if (call.rank(kOnValue) != 0 || call.rank(kOffValue) != 0) {
    throw InvalidArgument("on_value and off_value must be scalars");
  }
  const Tensor out = call.AllocateOutput(), indices = call.input(kIndices);
  FillWith(call, out, Download<char>(call, call.input(kOffValue)).data());
  Lookup lookup;
  lookup.batch = indices.size();
  lookup.entries = 1;
  lookup.bounds = {out.shape.back()};
  Scatter(call.queue(), out, indices, lookup, call.input(kOnValue), Combine::kAssign);
}

// The indices are in host memory, and come first. Where one is repeated, the last wins.
void Stitch(Call& call) {
  const int count = call.input_count() / 2;
  const Tensor out = call.AllocateOutput();
  std::vector<bool> taken(out.shape[0]);
  FillWith(call, out, nullptr);
  for (int i = count - 1; i >= 0; --i) {
    Shape rows = call.integers(i);
    DropSuperseded(rows, taken);
    Update(call, out, Upload(call, Type::kInt64, rows), RowsOf(out, rows.size()),
           call.input(i).shape, call.input(count + i), Combine::kAssign);
  }
}

// The stock kernel is right at any size, but spends tens of instructions on each element's
// coordinates. It keeps the forms that our kernel lacks.
bool OneHotPasses(const Inputs& inputs) {
  return inputs[one_hot::kIndices].element_bytes < BytesOf(Type::kInt32) ||
         (inputs.axis != -1 && inputs.axis != inputs[one_hot::kIndices].rank());
}

}  // namespace

void AddScatterRules(RuleTable& table) {
  const auto rows = [&](std::string_view ops, Combine combine) {
    table.For(ops).Plan("scatter", With(ScatterRows, combine)).Hazard(SpreadsScalarTooFar);
  };
  rows("ResourceScatterUpdate ScatterUpdate", Combine::kAssign);
  rows("ResourceScatterAdd ScatterAdd", Combine::kAdd);
  rows("ResourceScatterSub ScatterSub", Combine::kSubtract);
  rows("ResourceScatterMul ScatterMul", Combine::kMultiply);
  rows("ResourceScatterDiv ScatterDiv", Combine::kDivide);
  rows("ResourceScatterMin ScatterMin", Combine::kMin);
  rows("ResourceScatterMax ScatterMax", Combine::kMax);

  const auto scatter = [&](std::string_view ops, auto plan, Combine combine) {
    return table.For(ops).Plan("scatter", With(plan, combine));
  };
  scatter("ResourceScatterNdUpdate ScatterNdUpdate", ScatterToVariable, Combine::kAssign);
  scatter("ResourceScatterNdAdd ScatterNdAdd", ScatterToVariable, Combine::kAdd);
  scatter("ResourceScatterNdSub ScatterNdSub", ScatterToVariable, Combine::kSubtract);
  scatter("ResourceScatterNdMin ScatterNdMin", ScatterToVariable, Combine::kMin);
  scatter("ResourceScatterNdMax ScatterNdMax", ScatterToVariable, Combine::kMax);
  scatter("TensorScatterUpdate", ScatterToCopy, Combine::kAssign);
  scatter("ScatterNdNonAliasingAdd TensorScatterAdd", ScatterToCopy, Combine::kAdd);
  scatter("TensorScatterSub", ScatterToCopy, Combine::kSubtract);
  scatter("TensorScatterMin", ScatterToCopy, Combine::kMin);
  scatter("TensorScatterMax", ScatterToCopy, Combine::kMax);
  scatter("InplaceUpdate", ScatterInPlace, Combine::kAssign).WritesToInput();
  scatter("InplaceAdd", ScatterInPlace, Combine::kAdd).WritesToInput();
  scatter("InplaceSub", ScatterInPlace, Combine::kSubtract).WritesToInput();

  table.For("ScatterNd").Plan("scatter", ScatterToZeros).OutputShapeIn<scatter_nd::kShape>();
  table.For("SparseToDense")
      .Plan("scatter", SparseToDense)
      .OutputShapeIn<sparse_to_dense::kOutputShape>();
  table.For("OneHot").Plan("scatter", OneHot).PassIf(OneHotPasses);
  table.For("DynamicStitch").Plan("scatter", Stitch);
}

}  // namespace tf_int64::plans
