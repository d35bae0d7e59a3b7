// CSR matrices. Their indices are int32, so a large call is refused.

#include "plans/core/containers.h"
#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

namespace to_csr {
enum Input { kIndices, kValues, kDenseShape };
}

// Of the elementwise product and of the matrix product.
namespace csr_product {
enum Input { kSparse, kDense };
}

// Each matrix of a batch takes `bytes` of a block's shared memory, and one more int32 offset ends
// them.
int64_t MostMatrices(int64_t bytes) { return (kSharedMemoryBytes - sizeof(int32_t)) / bytes; }

bool HasTooManyColumns(const CallSizes& call) {
  using namespace to_csr;
  return call.size(kDenseShape) &&
         call.integer(kDenseShape, call.size(kDenseShape) - 1) > INT32_MAX;
}

void RejectColumns(Call& call) {
  throw Overflow("the matrix has " + std::to_string(call.integers(to_csr::kDenseShape).back()) +
                 " columns, and a CSR matrix holds its column numbers in int32.");
}

bool OverflowsSharedMemory(const CallSizes& call, int64_t bytes) {
  const Shape shape = call.sparse_matrix_shape();
  return shape.size() == 3 && shape[0] > MostMatrices(bytes);
}

template <int64_t kBytes>
bool HasTooManyMatrices(const CallSizes& call) {
  return OverflowsSharedMemory(call, kBytes);
}

void RejectMatrices(Call& call, int64_t bytes) {
  throw TooLarge("the batch has " + std::to_string(call.sparse_matrix_shape().at(0)) +
                 " matrices, which is too many for its GPU kernel. A batch of " +
                 std::to_string(MostMatrices(bytes)) + " or less fits.");
}

// With a factor for each matrix, the kernel fills shared memory with batch + 1 offsets in int32 and
// then the factors. After an odd number of offsets, a factor made of doubles is misaligned.
bool MisplacesFactors(const CallSizes& call) {
  if (call.rank(csr_product::kDense) != 3) return false;
  const Type type = call.input_type(csr_product::kDense);
  const bool has_doubles = type == Type::kFloat64 || type == Type::kComplex128;
  return (has_doubles && call.dim(csr_product::kDense, 0) % 2 == 0) ||
         OverflowsSharedMemory(call, sizeof(int32_t) + BytesOf(type));
}

void ScaleEachMatrix(Call& call) {
  const Tensor factors = call.input(csr_product::kDense);
  const Shape dense = call.sparse_matrix_shape();
  if (dense.size() != 3 || factors.shape != Shape{dense[0], 1, 1}) throw Declined();
  const SparseEntries entries = call.containers().sparse_matrix_entries();
  const Tensor& values = entries.values;
  const Shape& starts = entries.starts;
  if (values.dtype != factors.dtype) throw Declined();
  const Tensor scaled = call.containers().AllocateSparseMatrixLikeInput();
  for (int64_t matrix = 0; matrix < dense[0]; ++matrix) {
    const Tensor factor = factors.View(matrix, {});
    ForEachBox({starts[matrix + 1] - starts[matrix]}, call.queue().piece(), [&](const Box& box) {
      const int64_t first = starts[matrix] + box.first;
      Apply(call, "Mul", {values.View(first, box.shape), factor}, scaled.View(first, box.shape));
    });
  }
}

// cuSPARSE would get a dense factor with a side of 0.
void EmptyCsrProduct(Call& call) {
  Shape left = call.sparse_matrix_shape(), right = call.input(csr_product::kDense).shape;
  const size_t rank = left.size();
  if (rank < 2 || right.size() != rank || (rank == 3 && left[0] != right[0])) throw Declined();
  const auto transpose = [&](Shape& shape) { std::swap(shape[rank - 2], shape[rank - 1]); };
  if (call.flag("transpose_a") || call.flag("adjoint_a")) transpose(left);
  if (call.flag("transpose_b") || call.flag("adjoint_b")) transpose(right);
  if (left.back() != right[rank - 2]) throw Declined();
  Shape product = left;
  product.back() = right.back();
  if (call.flag("transpose_output")) transpose(product);
  Zeros(call, 0, product);
}

}  // namespace

void AddCsrRules(RuleTable& table) {
  table.For("DenseToCSRSparseMatrix").BatchedAtRank(3);
  constexpr int64_t kOffset = sizeof(int32_t);
  table.For("SparseTensorToCSRSparseMatrix").Hazard(HasTooManyColumns, RejectColumns);
  table.For("CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor SparseMatrixSoftmax")
      .Hazard(HasTooManyMatrices<kOffset>, With(RejectMatrices, kOffset));
  table.For("SparseMatrixSoftmaxGrad")
      .Hazard(HasTooManyMatrices<2 * kOffset>, With(RejectMatrices, 2 * kOffset));
  table.For("SparseMatrixMul").Hazard(MisplacesFactors, ScaleEachMatrix);
  table.For("SparseMatrixMatMul").WhenEmpty(EmptyCsrProduct, /*inputs=*/2);
}

}  // namespace tf_int64::plans
