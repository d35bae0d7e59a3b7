// Gather: our kernel, for the forms that the stock one gets wrong.
#include "kernels/indexed.h"
#include "plans/indices.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

Shape Joined(Shape shape, const Shape& more, size_t first, size_t end = SIZE_MAX) {
  shape.insert(shape.end(), more.begin() + first, more.begin() + std::min(end, more.size()));
  return shape;
}

}  // namespace

// The table may be a variable. Without an input for it, the axis is the first after the batch's.
void GatherAlongAxis(Call& call) {
  call.Lock(/*writes=*/false);
  const Tensor table = call.input(0), indices = DeviceIndices(call, 1);
  int64_t batch = call.has_attribute("batch_dims") ? call.integer_attribute("batch_dims") : 0;
  batch += batch < 0 ? indices.rank() : 0;
  const int axis = AxisIn(table.rank(), call.input_count() > 2 ? call.integers(2).at(0) : batch);
  if (batch < 0 || batch > std::min(axis, indices.rank()) ||
      !std::equal(table.shape.begin(), table.shape.begin() + batch, indices.shape.begin())) {
    throw InvalidArgument("the batch axes of params and indices differ");
  }
  const Shape leading = Joined(Joined({}, table.shape, 0, axis), indices.shape, batch);
  call.SetOutputShape(0, Joined(leading, table.shape, axis + 1));
  const int64_t row = Product(table.shape, axis + 1);
  const Lookup lookup{Product(table.shape, 0, batch),
                      Product(table.shape, batch, axis),
                      Product(indices.shape, batch),
                      {table.shape[axis]},
                      row,
                      0,
                      row};
  Gather(call.queue(), table, indices, lookup, call.AllocateOutput());
}

void GatherByCoordinates(Call& call) {
  call.Lock(/*writes=*/false);
  const Tensor table = call.input(0), indices = DeviceIndices(call, 1);
  const Lookup lookup = LookupByCoordinates(table.shape, indices.shape);
  const Shape leading = Joined({}, indices.shape, 0, indices.rank() - 1);
  call.SetOutputShape(0, Joined(leading, table.shape, lookup.bounds.size()));
  Gather(call.queue(), table, indices, lookup, call.AllocateOutput());
}

}  // namespace tf_int64::plans
