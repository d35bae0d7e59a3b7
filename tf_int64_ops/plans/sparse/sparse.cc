// Detours for sparse tensors, whose dense shape can overflow a kernel however few their entries.

#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/reductions/cub.h"

namespace tf_int64::plans {
namespace {

// A ragged tensor has its row ids in the place of the indices, and its rows in that of the shape.
namespace sparse_op {
enum Input { kIndices, kValues, kDenseShape };
enum Output { kOutputIndices, kOutputValues };
}  // namespace sparse_op

namespace sparse_slice {
enum Input { kIndices, kValues, kShape, kStart, kSize };
enum Output { kOutputIndices, kOutputValues, kOutputShape };
}  // namespace sparse_slice

bool FitsInt64(const Shape& dense) {
  int64_t size = 1;
  return std::none_of(dense.begin(), dense.end(),
                      [&](int64_t side) { return __builtin_mul_overflow(size, side, &size); });
}

// SparseConcat takes all of its tensors' indices, then their values, and then their shapes.
int ConcatTensorCount(const CallSizes& call) { return call.input_count() / 3; }
int FirstConcatShape(const CallSizes& call) { return 2 * ConcatTensorCount(call); }

// Sizes that overflow stay at the largest.
Shape SumOfShapes(const CallSizes& call) {
  const int first = FirstConcatShape(call);
  Shape sum(call.size(first));
  for (int i = first; i < call.input_count(); ++i) {
    for (size_t axis = 0; axis < sum.size(); ++axis) {
      if (__builtin_add_overflow(sum[axis], call.integer(i, axis), &sum[axis])) {
        sum[axis] = INT64_MAX;
      }
    }
  }
  return sum;
}

// Only the device has the dense shape, so it takes a download to know more.
bool HasSeveralCoordinates(const CallSizes& call) {
  using namespace sparse_op;
  return call.rank(kIndices) == 2 && call.dim(kIndices, 0) > 1 && call.dim(kIndices, 1) > 1;
}

// The GPU sorts by each entry's flat index, in an int64. The CPU compares coordinates.
void Reorder(Call& call) {
  using namespace sparse_op;
  if (call.size(kDenseShape) != call.dim(kIndices, 1)) throw Declined();
  if (FitsInt64(call.on_host(kDenseShape) ? call.integers(kDenseShape)
                                          : DownloadIntegers(call, call.input(kDenseShape)))) {
    throw Declined();
  }
  RunSmallOnHost(call);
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
void SliceWithinShape(Call& call) {
  using namespace sparse_slice;
  const Shape sides = call.integers(kShape), starts = call.integers(kStart);
  Shape sizes = call.integers(kSize);
  if (starts.size() != sides.size() || sizes.size() != sides.size()) throw Declined();
  for (size_t axis = 0; axis < sides.size(); ++axis) {
    const int64_t start = starts[axis], side = sides[axis];
    if (start >= 0) sizes[axis] = std::min(sizes[axis], std::max(side, start) - start);
  }
  if (!FitsInt64(sizes) && !std::count(sizes.begin(), sizes.end(), 0)) {
    throw Overflow("the slice has more elements than int64 can hold. Give a smaller size.");
  }
  const Tensors results = call.RunStock({{kSize, sizes}}, {});
  for (int i = 0; i < call.output_count(); ++i) {
    call.SetOutputShape(i, results[i].shape);
    const Tensor out = call.AllocateOutput(i);
    if (i == kOutputShape) {  // It is in host memory.
      std::copy_n(results[i].data, out.bytes(), out.data);
    } else if (out.bytes()) {
      call.queue().CopyBytes(out.data, results[i].data, out.bytes());
    }
  }
}

bool MayOverflowConcat(const CallSizes& call) {
  const Shape sum = SumOfShapes(call);
  return !FitsInt64(sum) || std::count(sum.begin(), sum.end(), INT64_MAX);
}

// The kernel aborts where the CPU's does.
void CheckConcat(Call& call) {
  const int first = FirstConcatShape(call);
  Shape joined = call.integers(first);
  const int64_t rank = joined.size(), given = call.integer_attribute("concat_dim");
  if (given < -rank || given >= rank) throw Declined();
  const int64_t axis = (given + rank) % rank;
  joined[axis] = SumOfShapes(call)[axis];
  const bool is_sum = ConcatTensorCount(call) > 1;
  if (FitsInt64(joined) && !(is_sum && joined[axis] == INT64_MAX)) throw Declined();
  throw Overflow("the result's dense shape has more elements than int64 can hold.");
}

// The kernels would leave their outputs unwritten.
bool HasEntriesButNoRows(const CallSizes& call) {
  using namespace sparse_op;
  return call.size(kValues) && call.size(kDenseShape) && !call.integer(kDenseShape, 0);
}

void RejectEntries(Call&) {
  throw InvalidArgument("the indices are out of range: the dense shape has no rows");
}

// The default value's gradient is a sum by CUB. The guard or a patched kernel takes larger calls.
bool OverflowsCub(const CallSizes& call) {
  constexpr int kGradValues = 1;
  return call.size(kGradValues) > kCubLimit && call.size(kGradValues) <= kSafeLimit;
}

// TensorFlow 2.22 has corrected the next three itself.
void EmptyFillGradient(Call& call) {
  enum { kReverseIndexMap, kGradValues };
  enum { kOfValues, kOfDefaultValue };
  if (call.rank(kReverseIndexMap) != 1 || call.rank(kGradValues) != 1 || call.size(kGradValues)) {
    throw Declined();
  }
  Zeros(call, kOfValues, {call.size(kReverseIndexMap)});
  Zeros(call, kOfDefaultValue, {});
}

// Entries without coordinates are in order already.
void EmptyReorder(Call& call) {
  using namespace sparse_op;
  if (call.rank(kIndices) != 2 || !call.dim(kIndices, 0)) throw Declined();
  if (call.input(kValues).shape != Shape{call.dim(kIndices, 0)} || call.size(kDenseShape)) {
    throw InvalidArgument("the indices, the values and the shape do not fit together");
  }
  Zeros(call, kOutputIndices, call.input(kIndices).shape);
  call.SetOutputShape(kOutputValues, call.input(kValues).shape);
  call.AliasOutput(kOutputValues, kValues, /*first=*/0);
}

void EmptySparseConcat(Call& call) {
  for (int i = 0; i < ConcatTensorCount(call); ++i) {
    if (call.rank(i) == 2 && call.dim(i, 1) != call.size(FirstConcatShape(call) + i)) {
      throw InvalidArgument("the indices and the shape differ in rank");
    }
  }
  throw Declined();
}

}  // namespace

void AddSparseRules(RuleTable& table) {
  // Each has a loop over all entries that wraps just under 2^31.
  table
      .For(
          "RaggedFillEmptyRows RaggedFillEmptyRowsGrad SparseFillEmptyRows "
          "SparseFillEmptyRowsGrad SparseReorder SparseReshape")
      .FailsEarly();
  table.For("SparseReorder").Hazard(HasSeveralCoordinates, Reorder).WhenEmpty(EmptyReorder);
  table.For("SparseSlice").Hazard(OverflowsSlice, SliceWithinShape);
  table.For("SparseConcat")
      .Hazard(MayOverflowConcat, CheckConcat)
      .WhenEmpty(EmptySparseConcat, /*inputs=*/INT32_MAX);
  table.For("RaggedFillEmptyRows SparseFillEmptyRows").Hazard(HasEntriesButNoRows, RejectEntries);
  table.For("RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad")
      .Hazard(OverflowsCub, [](Call& call) { call.RunOnHost(); })
      .WhenEmpty(EmptyFillGradient, /*inputs=*/2);
}

}  // namespace tf_int64::plans
