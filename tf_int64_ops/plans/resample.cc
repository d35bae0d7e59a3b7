// Resample: nearest-neighbour resize and its gradient, run by our kernels.
#include "kernels/resize.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

Sampling SamplingOf(const Call& call) {
  return {call.flag("align_corners"), call.flag("half_pixel_centers")};
}

}  // namespace

void Resize(Call& call) {
  ResizeNearest(call.queue(), call.input(0), call.AllocateOutput(), SamplingOf(call));
}

void ResizeGradient(Call& call) {
  if (!IsReal(call.input(0).dtype)) throw Declined();
  ResizeNearestGradient(call.queue(), call.input(0), call.AllocateOutput(), SamplingOf(call));
}

double ResizeBound(const CallSizes& call) {
  return call.rank(0) == 4 ? call.product(1) * call.dim(0, 0) * call.dim(0, 3) : 0;
}

}  // namespace tf_int64::plans
