// Pass, for stock kernels that count in 64 bits only for some forms of a call. Each condition
// follows from the index types in that kernel.
#include "kernels/axes.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

bool IsInt64(const Tensor& indices) { return indices.element_bytes == 8; }

int64_t HostInteger(const Tensor& scalar) { return IntegerAt(scalar.data, scalar.dtype, 0); }

}  // namespace

// A variant, such as a tensor list or an optional, has no size. Eigen zeroes or adds each tensor in
// it, and counts in 64 bits.
bool HoldsVariants(const Inputs& inputs) { return inputs[0].element_bytes == 0; }

// An int32 result is in host memory, and the CPU fills it.
bool LikePasses(const Inputs& inputs) {
  return HoldsVariants(inputs) || inputs[0].dtype == Type::kInt32;
}

// The kernel for qint8 takes only fours. Its error should name the size of the call, not of a
// piece.
bool ReluRejects(const Inputs& inputs) {
  return inputs[0].dtype == Type::kOpaque && inputs[0].size() % 4;
}

// NCCL's count goes through an `int` on its way there.
bool BroadcastPasses(const Inputs& inputs) { return !inputs.uses_nccl; }

// The kernel computes its place in the table in the type of the indices, counting vectors.
bool GatherPasses(const Inputs& inputs) {
  const Tensor &table = inputs[0], &indices = inputs[1];
  if (indices.size() > kSafeLimit) return false;
  if (IsInt64(indices)) return true;
  if (indices.dtype != Type::kInt32) return false;
  const bool on_axis_0 =
      inputs.size() < 3 || (inputs[2].size() == 1 && HostInteger(inputs[2]) == 0);
  if (!on_axis_0 || inputs.batch_dims != 0 || table.shape.empty() || table.shape[0] > inputs.limit)
    return false;
  const int64_t row_bytes = Product(table.shape, 1) * table.element_bytes;
  return table.bytes() / CommonUnit({AddressOf(table.data), row_bytes}) <= inputs.limit;
}

// The place in the table is 64 bits wide, and the place in the output is not.
bool GatherNdPasses(const Inputs& inputs) {
  const Tensor &table = inputs[0], &indices = inputs[1];
  if (!IsInt64(indices) || indices.shape.empty() || indices.size() == 0) return false;
  const size_t depth = indices.shape.back();
  return depth <= table.shape.size() && indices.size() <= kSafeLimit &&
         static_cast<double>(indices.size() / depth) * Product(table.shape, depth) <= kSafeLimit;
}

// As for GatherNd, but the row is an `int`, and so is the place of a scalar update.
bool ScatterPasses(const Inputs& inputs) {
  const Tensor &table = inputs[0], &indices = inputs[1], &updates = inputs[2];
  return !inputs.deterministic && IsInt64(indices) && !table.shape.empty() &&
         table.shape[0] <= kStockLimit && !updates.shape.empty() &&
         std::max(indices.size(), updates.size()) <= kSafeLimit;
}

// Only rows and columns are counted in the type of the ids.
bool SegmentSumPasses(const Inputs& inputs) {
  const Tensor &data = inputs[0], &ids = inputs[1], &segments = inputs[2];
  // The plan checks that int32 totals fit.
  return !inputs.deterministic && data.dtype != Type::kInt32 && ids.size() > 0 &&
         segments.size() == 1 &&
         std::max({ids.size(), data.size() / ids.size(), HostInteger(segments)}) <= kSafeLimit;
}

// Eigen counts elements in 64 bits, but an index along one axis may be an `int`.
bool AxesFit(const Inputs& inputs) {
  const Shape& shape = inputs[0].shape;
  return std::all_of(shape.begin(), shape.end(),
                     [&](int64_t size) { return size <= inputs.limit; });
}

// These two are right at any size, but spend tens of instructions on each element's coordinates.
// They keep the forms that our kernels lack.
bool PatchesPass(const Inputs& inputs) { return inputs.padding != "VALID" && AxesFit(inputs); }

bool OneHotPasses(const Inputs& inputs) {
  return inputs[0].element_bytes < 4 || (inputs.axis != -1 && inputs.axis != inputs[0].rank());
}

}  // namespace tf_int64::plans
