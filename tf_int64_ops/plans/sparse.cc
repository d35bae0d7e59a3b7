// Detours for sparse tensors, whose dense shape can overflow a kernel however few their entries.
#include "plans/parts.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

bool FitsInt64(const Shape& dense) {
  int64_t size = 1;
  return std::none_of(dense.begin(), dense.end(),
                      [&](int64_t side) { return __builtin_mul_overflow(size, side, &size); });
}

// The shapes are the last third of SparseConcat's inputs. Sizes that overflow stay at the largest.
Shape SumOfShapes(const CallSizes& call) {
  const int first = call.input_count() / 3 * 2;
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

int64_t MostMatrices(int64_t bytes) { return (kSharedMemoryBytes - sizeof(int32_t)) / bytes; }

}  // namespace

// Only the device has the dense shape, so it takes a download to know more.
bool HasSeveralCoordinates(const CallSizes& call) {
  return call.rank(0) == 2 && call.dim(0, 0) > 1 && call.dim(0, 1) > 1;
}

// The GPU sorts by each entry's flat index, in an int64. The CPU compares coordinates.
void Reorder(Call& call) {
  if (call.size(2) != call.dim(0, 1)) throw Declined();
  if (FitsInt64(call.on_host(2) ? call.integers(2) : DownloadIntegers(call, call.input(2)))) {
    throw Declined();
  }
  RunSmallOnHost(call);
}

// The kernel gives no entries if the slice's end wraps, or its number of elements wraps to 0.
bool OverflowsSlice(const CallSizes& call) {
  constexpr int kShape = 2, kStart = 3, kSize = 4;
  uint64_t elements = 1;
  for (int64_t axis = 0; axis < call.size(kShape); ++axis) {
    const int64_t start = call.integer(kStart, axis), side = call.integer(kShape, axis);
    int64_t end;
    if (__builtin_add_overflow(start, call.integer(kSize, axis), &end)) return true;
    if (start < 0 || std::min(end, side) <= start) return false;
    elements *= std::min(end, side) - start;
  }
  return elements == 0;
}

void RejectSlice(Call&) {
  throw Overflow(
      "the slice's end or its number of elements is more than int64 can hold. Give a smaller "
      "size.");
}

bool MayOverflowConcat(const CallSizes& call) {
  const Shape sum = SumOfShapes(call);
  return !FitsInt64(sum) || std::count(sum.begin(), sum.end(), INT64_MAX);
}

// The kernel aborts where the CPU's does.
void CheckConcat(Call& call) {
  const int first = call.input_count() / 3 * 2;
  Shape joined = call.integers(first);
  const int64_t rank = joined.size(), given = call.integer_attribute("concat_dim");
  if (given < -rank || given >= rank) throw Declined();
  const int64_t axis = (given + rank) % rank;
  joined[axis] = SumOfShapes(call)[axis];
  const bool is_sum = call.input_count() > 3;
  if (FitsInt64(joined) && !(is_sum && joined[axis] == INT64_MAX)) throw Declined();
  throw Overflow("the result's dense shape has more elements than int64 can hold.");
}

bool HasTooManyColumns(const CallSizes& call) {
  return call.size(2) && call.integer(2, call.size(2) - 1) > INT32_MAX;
}

void RejectColumns(Call& call) {
  throw Overflow("the matrix has " + std::to_string(call.integers(2).back()) +
                 " columns, and a CSR matrix holds its column numbers in int32.");
}

bool OverflowsSharedMemory(const CallSizes& call, int64_t bytes) {
  const Shape shape = call.sparse_matrix_shape();
  return bytes && shape.size() == 3 && shape[0] > MostMatrices(bytes);
}

void RejectMatrices(Call& call, int64_t bytes) {
  throw TooLarge("the batch has " + std::to_string(call.sparse_matrix_shape().at(0)) +
                 " matrices, which is too many for its GPU kernel. A batch of " +
                 std::to_string(MostMatrices(bytes)) + " or less fits.");
}

// With a factor for each matrix, the kernel fills shared memory with batch + 1 offsets in int32 and
// then the factors. After an odd number of offsets, a factor made of doubles is misaligned.
bool MisplacesFactors(const CallSizes& call) {
  if (call.rank(1) != 3) return false;
  const Type type = call.input_type(1);
  const bool has_doubles = type == Type::kFloat64 || type == Type::kComplex128;
  return (has_doubles && call.dim(1, 0) % 2 == 0) ||
         OverflowsSharedMemory(call, sizeof(int32_t) + BytesOf(type));
}

void ScaleEachMatrix(Call& call) {
  const Tensor factors = call.input(1);
  const Shape dense = call.sparse_matrix_shape();
  if (dense.size() != 3 || factors.shape != Shape{dense[0], 1, 1}) throw Declined();
  const auto [values, starts] = call.sparse_matrix_entries();
  if (values.dtype != factors.dtype) throw Declined();
  const Tensor scaled = call.AllocateSparseMatrixLikeInput();
  for (int64_t matrix = 0; matrix < dense[0]; ++matrix) {
    const Tensor factor = factors.View(matrix, {});
    ForEachBox({starts[matrix + 1] - starts[matrix]}, call.queue().piece(), [&](const Box& box) {
      const int64_t first = starts[matrix] + box.first;
      Apply(call, "Mul", {values.View(first, box.shape), factor}, scaled.View(first, box.shape));
    });
  }
}

}  // namespace tf_int64::plans
