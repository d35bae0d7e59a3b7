// Ops on the entries of a sparse tensor take some of them at a time. Detours and empty calls are in
// sparse.cc.

#include "plans/core/cut.h"
#include "plans/core/picks.h"
#include "plans/core/rule.h"
#include "plans/core/totals.h"
#include "plans/core/updates.h"
#include "plans/reductions/cub.h"
#include "plans/sparse/arguments.h"
#include "plans/sparse/ordering.h"

namespace tf_int64::plans {
namespace {

// Each coordinate has 8 bytes, and a sort keeps several copies of its keys and positions.
constexpr int64_t kEntriesSpread = 16;
// A copy of gradients in a wider type has up to this many times their bytes.
constexpr int64_t kWidenedSpread = 4;

Entries EntriesIn(Call& call, int indices, int values) {
  const Entries entries{call.input(indices), call.input(values)};
  if (entries.indices.rank() != 2 || entries.values.shape != Shape{entries.indices.shape[0]}) {
    throw InvalidArgument("the indices and the values do not fit together");
  }
  return entries;
}

int64_t EntriesInPiece(Call& call, const Entries& all) {
  return DivideUp(call.queue().piece(),
                  kEntriesSpread * std::max<int64_t>(all.indices.shape[1], 1));
}

void SetHostOutput(Call& call, int output, const Shape& values) {
  call.SetOutputShape(output, {static_cast<int64_t>(values.size())});
  std::copy(values.begin(), values.end(),
            reinterpret_cast<int64_t*>(call.AllocateOutput(output).data));
}

Shape HostValues(const Tensor& vector) {
  const auto* first = reinterpret_cast<const int64_t*>(vector.data);
  return {first, first + vector.size()};
}

// For an op that gives some of the entries as each of its sparse tensors. Their dense shapes are
// its last outputs.
void PickEntries(Call& call, int indices, int values, const Replaced& others) {
  const Entries all = EntriesIn(call, indices, values);
  if (!all.size()) throw Declined();
  const int picked = call.output_count() / 3 * 2;
  Tensors shapes;
  JoinPicks(call, {all.size()}, EntriesInPiece(call, all), [&](const Box& box) {
    const Entries part = all.Part(box.first, box.shape[0]);
    Replaced inputs = others;
    inputs.insert(inputs.end(), {{indices, part.indices}, {values, part.values}});
    const Tensors results = call.RunStock(inputs, {});
    shapes.assign(results.begin() + picked, results.end());
    return Tensors(results.begin(), results.begin() + picked);
  });
  for (size_t i = 0; i < shapes.size(); ++i) SetHostOutput(call, picked + i, HostValues(shapes[i]));
}

// The kernel gives no entries if the slice's end wraps, or its number of elements wraps to 0.
bool OverflowsSlice(const CallSizes& call) {
  using namespace sparse_slice;
  uint64_t elements = 1;
  bool is_empty = false;
  for (int64_t axis = 0; axis < call.size(kShape); ++axis) {
    const int64_t start = call.integer(kStart, axis), side = call.integer(kShape, axis);
    int64_t end;
    if (__builtin_add_overflow(start, call.integer(kSize, axis), &end)) return true;
    is_empty |= start < 0 || std::min(end, side) <= start;
    if (!is_empty) elements *= std::min(end, side) - start;
  }
  return !is_empty && elements == 0;
}

// A size that reaches past the tensor's end means the same as one that reaches just that far.
void SliceEntries(Call& call) {
  using namespace sparse_slice;
  const Shape sides = call.integers(kShape), starts = call.integers(kStart);
  Shape sizes = call.integers(kSize);
  if (starts.size() != sides.size() || sizes.size() != sides.size() || call.rank(kSize) != 1) {
    throw InvalidArgument("the shape, the start and the size must be vectors of one length");
  }
  for (size_t axis = 0; axis < sides.size(); ++axis) {
    const int64_t start = starts[axis], side = sides[axis];
    if (start >= 0) sizes[axis] = std::min(sizes[axis], std::max(side, start) - start);
  }
  if (OverflowsSlice(call) && !FitsInt64(sizes) && !std::count(sizes.begin(), sizes.end(), 0)) {
    throw Overflow("the slice has more elements than int64 can hold. Give a smaller size.");
  }
  if (call.size(kValues)) return PickEntries(call, kIndices, kValues, {{kSize, sizes}});
  const Tensors results = call.RunStock({{kSize, sizes}}, {});
  for (int i : {kOutputIndices, kOutputValues}) Zeros(call, i, results[i].shape);
  SetHostOutput(call, kOutputShape, HostValues(results[kOutputShape]));
}

void SplitEntries(Call& call) {
  enum { kSplitDim, kIndices, kValues };
  PickEntries(call, kIndices, kValues, {});
}

// The kernel searches the slice's entries, o, for each of the input's, r. At most one part of them
// has it.
void SliceGradient(Call& call) {
  enum { kGradients, kInputIndices, kStart, kOutputIndices };
  if (call.dim(kOutputIndices, 0) > call.dim(kInputIndices, 0))
    throw InvalidArgument("the slice has more entries than its input");
  Cut cut(call, /*spread=*/2);
  cut.In(kGradients, "o").In(kInputIndices, "r.").In(kOutputIndices, "o.");
  cut.Out(call.AllocateOutput(), "r").Run([&](Piece& piece) {
    Tensor& indices = piece.input(kInputIndices);
    const int64_t missing = piece.input(kOutputIndices).shape[0] - indices.shape[0];
    if (missing <= 0) return void(call.RunStock(piece.inputs, piece.outputs));
    // It takes no slice with more entries than its input. Any indices make up the number.
    indices = Concatenated(call, indices,
                           piece.input(kOutputIndices).View(0, {missing, indices.shape[1]}));
    Write(call, call.RunStock(piece.inputs, {})[0].View(0, piece.outputs[0].shape),
          piece.outputs[0], {0});
  });
}

void ReshapeEntries(Call& call) {
  enum { kOutputIndices, kOutputShape };
  if (!Product(call.output_shape(kOutputIndices))) throw Declined();
  Shape shape;
  Cut(call).In(0, "r.").Out(call.AllocateOutput(kOutputIndices), "r.").Run([&](Piece& piece) {
    shape = HostValues(call.RunStock(piece.inputs, piece.outputs)[kOutputShape]);
  });
  SetHostOutput(call, kOutputShape, shape);
}

void AddStretches(Call& call, const Entries& all, const Shape& shift,
                  std::vector<EntriesStretch>& stretches) {
  ForEachBox({all.size()}, EntriesInPiece(call, all), [&](const Box& box) {
    stretches.push_back({all.Part(box.first, box.shape[0]), shift});
  });
}

Entries AllocateEntries(Call& call) {
  using namespace sparse_op;
  return {call.AllocateOutput(kOutputIndices), call.AllocateOutput(kOutputValues)};
}

// The GPU sorts by each entry's flat index, in an int64. The CPU compares coordinates.
void ReorderEntries(Call& call) {
  using namespace sparse_op;
  // Nearly every call has this op's hazard, and comes here once its detour has declined.
  if (call.size(kIndices) <= std::min(call.limit(), kCubLimit)) throw Declined();
  const Entries all = EntriesIn(call, kIndices, kValues);
  if (call.size(kDenseShape) != all.indices.shape[1])
    throw InvalidArgument("the indices and the shape differ in rank");
  const Shape dense_shape = DownloadIntegers(call, call.input(kDenseShape));
  if (!FitsInt64(dense_shape)) return call.RunOnHost();
  std::vector<EntriesStretch> stretches;
  AddStretches(call, all, /*shift=*/{}, stretches);
  OrderEntries(call, stretches, dense_shape, AllocateEntries(call));
}

// Along the first axis, the kernel keeps the entries in the order in which they come.
void ConcatEntries(Call& call) {
  enum { kOutputShape = 2 };
  const int count = ConcatTensorCount(call);
  Shape joined = call.integers(FirstConcatShape(call));
  const int axis = AxisIn(joined.size(), call.integer_attribute("concat_dim"));
  joined[axis] = SumOfShapes(call)[axis];
  for (int i = 0; i < count; ++i) {
    Shape own = call.integers(FirstConcatShape(call) + i);
    if (own.size() == joined.size()) own[axis] = joined[axis];
    if (own != joined || EntriesIn(call, i, count + i).indices.shape[1] != int64_t(own.size())) {
      throw InvalidArgument("the shapes differ along another axis than the one to join");
    }
  }
  call.SetOutputShape(kOutputShape, {static_cast<int64_t>(joined.size())});
  std::vector<EntriesStretch> stretches;
  Shape shift(joined.size());
  for (int i = 0; i < count; ++i) {
    AddStretches(call, EntriesIn(call, i, count + i), shift, stretches);
    shift[axis] += call.integer(FirstConcatShape(call) + i, axis);
  }
  const Entries out = AllocateEntries(call);
  axis ? OrderEntries(call, stretches, joined, out) : JoinEntries(call, stretches, out);
  SetHostOutput(call, kOutputShape, joined);
}

// The default value's gradient is the sum of those that no entry takes. The CPU adds them one by
// one, in their own type, which is right only for integers.
void FillGradient(Call& call) {
  enum { kReverseIndexMap, kGradValues };
  enum { kOfValues, kOfDefaultValue };
  const Tensor places = call.input(kReverseIndexMap), gradients = call.input(kGradValues);
  if (IsInteger(gradients.dtype) || gradients.dtype == Type::kBool) return OnHostAtAnySize(call);
  if (places.rank() != 1 || gradients.rank() != 1) {
    throw InvalidArgument("the map and the gradients must be vectors");
  }
  call.SetOutputShape(kOfValues, places.shape);
  call.SetOutputShape(kOfDefaultValue, {});
  Gather(call.queue(), gradients, places, RowsOf(gradients, places.size()),
         call.AllocateOutput(kOfValues));
  const Type wide = PartialType(gradients.dtype);
  const int64_t step = DivideUp(call.queue().piece(), kEntriesSpread);
  Total total;
  ForEachBox(gradients.shape, DivideUp(call.queue().piece(), kWidenedSpread), [&](const Box& box) {
    const Tensor rest = call.Temporary(wide, box.shape),
                 part = gradients.View(box.first, box.shape);
    CastTo(call, part, wide, rest);
    const Tensor first = Scalar(call, Type::kInt64, box.first);
    const Tensor zero = Element(call, rest, nullptr);
    ForEachBox(places.shape, step, [&](const Box& some) {
      const Tensor within = Apply(call, "Sub", {places.View(some.first, some.shape), first});
      Scatter(call.queue(), rest, within, RowsOf(rest, within.size()), zero, Combine::kAssign);
    });
    total.Add(call, Apply(call, "Sum", {rest, Shape{0}}));
  });
  total.Finish(call, call.AllocateOutput(kOfDefaultValue).Flat());
}

}  // namespace

void AddEntriesRules(RuleTable& table) {
  table.For("SparseSlice").Plan("rows", SliceEntries).Hazard(OverflowsSlice);
  table.For("SparseSplit").Plan("rows", SplitEntries);
  table.For("SparseSliceGrad").Plan("accumulate", SliceGradient);
  table.For("SparseReshape").Plan("rows", ReshapeEntries);
  table.For("SparseReorder").Plan("merge", ReorderEntries);
  table.For("SparseConcat").Plan("merge", ConcatEntries);
  // Each entry's place depends on all rows before it, and the entries may come in any order.
  table.For("RaggedFillEmptyRows SparseFillEmptyRows").Plan("host", OnHostAtAnySize);
  table.For("RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad").Plan("host", FillGradient);
  // These sort, scan or sum with CUB.
  table
      .For(
          "RaggedFillEmptyRows RaggedFillEmptyRowsGrad SparseConcat SparseFillEmptyRows "
          "SparseFillEmptyRowsGrad SparseReorder SparseSlice SparseSplit")
      .Above(kCubLimit);
}

}  // namespace tf_int64::plans
