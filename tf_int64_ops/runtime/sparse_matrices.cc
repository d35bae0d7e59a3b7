// Looks into a CSR sparse matrix.
#include "runtime/op_call.h"
#include "tensorflow/core/kernels/sparse/sparse_matrix.h"

namespace tf_int64 {

Shape DenseShapeOf(const tf::Tensor& sparse_matrix) {
  if (sparse_matrix.dtype() != tf::DT_VARIANT || sparse_matrix.dims()) return {};
  const auto* matrix = sparse_matrix.scalar<tf::Variant>()().get<tf::CSRSparseMatrix>();
  if (!matrix || !matrix->valid()) return {};
  const auto* sizes = static_cast<const int64_t*>(matrix->dense_shape().data());
  return {sizes, sizes + matrix->dense_shape().NumElements()};
}

}  // namespace tf_int64
