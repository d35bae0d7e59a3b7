// Resample: nearest-neighbour resize and its gradient, run by our kernels.
#include "kernels/resize.h"
#include "plans/plans.h"

namespace tf_int64::plans {
namespace {

Sampling SamplingOf(const Call& call) {
  return {call.bool_attribute("align_corners"), call.bool_attribute("half_pixel_centers")};
}

}  // namespace

bool Resize(Call& call) {
  ResizeNearest(call.queue(), call.input(0), call.AllocateOutput(), SamplingOf(call));
  return true;
}

bool ResizeGradient(Call& call) {
  if (!call.input(0).real) return false;
  ResizeNearestGradient(call.queue(), call.input(0), call.AllocateOutput(), SamplingOf(call));
  return true;
}

double ResizeBound(const CallSizes& call) {
  return call.rank(0) == 4 ? call.product(1) * call.dim(0, 0) * call.dim(0, 3) : 0;
}

}  // namespace tf_int64::plans
