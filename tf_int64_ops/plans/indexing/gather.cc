// Gather: our kernel, for the forms that the stock one gets wrong.

#include "kernels/axes.h"
#include "kernels/indexed.h"
#include "plans/core/indices.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"

namespace tf_int64::plans {
namespace {

// Only GatherV2 has the axis.
namespace gather_op {
enum Input { kParams, kIndices, kAxis };
}

// `shape`, followed by `more[first:end]`.
Shape Joined(Shape shape, const Shape& more, size_t first, size_t end = SIZE_MAX) {
  shape.insert(shape.end(), more.begin() + first, more.begin() + std::min(end, more.size()));
  return shape;
}

// The table may be a variable. Without an input for it, the axis is the first after the batch's.
void GatherAlongAxis(Call& call) {
  using namespace gather_op;
  call.Lock(/*writes=*/false);
  const Tensor table = call.input(kParams), indices = DeviceIndices(call, kIndices);
  int64_t batch = call.has_attribute("batch_dims") ? call.integer_attribute("batch_dims") : 0;
  if (batch < 0) batch += indices.rank();
  const int axis =
      AxisIn(table.rank(), call.input_count() > kAxis ? call.integers(kAxis).at(0) : batch);
  if (batch < 0 || batch > std::min(axis, indices.rank()) ||
      !std::equal(table.shape.begin(), table.shape.begin() + batch, indices.shape.begin())) {
    throw InvalidArgument("the batch axes of params and indices differ");
  }
  const Shape leading = Joined(Joined({}, table.shape, 0, axis), indices.shape, batch);
  call.SetOutputShape(0, Joined(leading, table.shape, axis + 1));
  const int64_t row = Product(table.shape, axis + 1);
  const Lookup lookup{/*batch=*/Product(table.shape, 0, batch),
                      /*outer=*/Product(table.shape, batch, axis),
                      /*entries=*/Product(indices.shape, batch),
                      /*bounds=*/{table.shape[axis]},
                      row,
                      /*first_column=*/0,
                      /*columns=*/row};
  Gather(call.queue(), table, indices, lookup, call.AllocateOutput());
}

void GatherByCoordinates(Call& call) {
  using namespace gather_op;
  call.Lock(/*writes=*/false);
  const Tensor table = call.input(kParams), indices = DeviceIndices(call, kIndices);
  const Lookup lookup = LookupByCoordinates(table.shape, indices.shape);
  const Shape leading = Joined({}, indices.shape, 0, indices.rank() - 1);
  call.SetOutputShape(0, Joined(leading, table.shape, lookup.bounds.size()));
  Gather(call.queue(), table, indices, lookup, call.AllocateOutput());
}

// The kernel computes its place in the table in the type of the indices, counting vectors.
bool GatherPasses(const Inputs& inputs) {
  using namespace gather_op;
  const Tensor &table = inputs[kParams], &indices = inputs[kIndices];
  if (indices.size() > kSafeLimit) return false;
  if (indices.dtype == Type::kInt64) return true;
  if (indices.dtype != Type::kInt32) return false;
  const bool on_axis_0 =
      inputs.size() <= kAxis || (inputs[kAxis].size() == 1 && inputs.products[kAxis] == 0);
  if (!on_axis_0 || inputs.batch_dims != 0 || table.shape.empty() ||
      table.shape[0] > inputs.limit) {
    return false;
  }
  const int64_t row_bytes = Product(table.shape, 1) * table.element_bytes;
  return table.bytes() / CommonUnit({AddressOf(table.data), row_bytes}) <= inputs.limit;
}

// The place in the table is 64 bits wide, and the place in the output is not.
bool GatherNdPasses(const Inputs& inputs) {
  using namespace gather_op;
  const Tensor &table = inputs[kParams], &indices = inputs[kIndices];
  if (indices.dtype != Type::kInt64 || indices.shape.empty() || indices.size() == 0) return false;
  const size_t depth = indices.shape.back();
  return depth <= table.shape.size() && indices.size() <= kSafeLimit &&
         static_cast<double>(indices.size() / depth) * Product(table.shape, depth) <= kSafeLimit;
}

}  // namespace

void AddGatherRules(RuleTable& table) {
  table.For("Gather GatherV2 ResourceGather").Plan("gather", GatherAlongAxis);
  table.For("GatherV2 ResourceGather").PassIf(GatherPasses);
  table.For("GatherNd ResourceGatherNd").Plan("gather", GatherByCoordinates);
  table.For("GatherNd").PassIf(GatherNdPasses);
}

}  // namespace tf_int64::plans
