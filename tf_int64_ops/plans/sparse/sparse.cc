// Detours for sparse tensors, whose dense shape can overflow a kernel however few their entries.

#include "plans/core/parts.h"
#include "plans/core/rule.h"
#include "plans/sparse/arguments.h"

namespace tf_int64::plans {
namespace {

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
  table.For("SparseReorder").Hazard(HasSeveralCoordinates, Reorder).WhenEmpty(EmptyReorder);
  table.For("SparseConcat")
      .Hazard(MayOverflowConcat, CheckConcat)
      .WhenEmpty(EmptySparseConcat, /*inputs=*/INT32_MAX);
  table.For("RaggedFillEmptyRows SparseFillEmptyRows").Hazard(HasEntriesButNoRows, RejectEntries);
  table.For("RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad")
      .WhenEmpty(EmptyFillGradient, /*inputs=*/2);
}

}  // namespace tf_int64::plans
