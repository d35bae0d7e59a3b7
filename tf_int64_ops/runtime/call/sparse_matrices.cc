// Looks into a CSR sparse matrix, and makes one.
#include "runtime/call/op_call.h"
#include "tensorflow/core/kernels/sparse/sparse_matrix.h"

namespace tf_int64 {
namespace {

// Null unless the tensor holds a valid matrix.
const tf::CSRSparseMatrix* MatrixIn(const tf::Tensor& tensor) {
  if (tensor.dtype() != tf::DT_VARIANT || tensor.dims()) return nullptr;
  const auto* matrix = tensor.scalar<tf::Variant>()().get<tf::CSRSparseMatrix>();
  return matrix && matrix->valid() ? matrix : nullptr;
}

}  // namespace

Shape DenseShapeOf(const tf::Tensor& sparse_matrix) {
  const tf::CSRSparseMatrix* matrix = MatrixIn(sparse_matrix);
  if (!matrix) return {};
  const auto* sizes = static_cast<const int64_t*>(matrix->dense_shape().data());
  return {sizes, sizes + matrix->dense_shape().NumElements()};
}

SparseEntries OpCall::sparse_matrix_entries() const {
  const tf::CSRSparseMatrix* matrix = MatrixIn(tensor(0));
  if (!matrix) throw Declined();
  const auto* starts = static_cast<const int32_t*>(matrix->batch_pointers().data());
  return {Describe(matrix->values()), {starts, starts + matrix->batch_pointers().NumElements()}};
}

Tensor OpCall::AllocateSparseMatrixLikeInput() {
  const tf::CSRSparseMatrix* like = MatrixIn(tensor(0));
  if (!like) throw Declined();
  tf::CSRSparseMatrix matrix = *like;
  Require(context_->tf::OpKernelContext::allocate_temp(
      like->dtype(), like->values().shape(), &matrix.values(), {}, tf::AllocationAttributes()));
  tf::Tensor holder(tf::cpu_allocator(), tf::DT_VARIANT, {});
  holder.scalar<tf::Variant>()() = matrix;
  context_->set_output(0, holder);
  return Describe(matrix.values());
}

}  // namespace tf_int64
