// Reduce: sums of real tensors, run by our kernel.
#include "kernels/sum.h"
#include "plans/plans.h"
#include "plans/views.h"

namespace tf_int64::plans {
namespace {

bool Reduce(Call& call, const Tensor& in, const std::vector<bool>& summed, bool averages) {
  const int64_t results = Product(call.output_shape());
  if (in.size() == results) return call.AliasOutput(0, 0, 0), true;
  if (!in.real || in.size() == 0) return false;
  Sum(call.queue(), in, summed, call.AllocateOutput(), averages ? 1.0 / (in.size() / results) : 1);
  return true;
}

}  // namespace

bool ReduceSum(Call& call) {
  return Reduce(call, call.input(0), MarkAxes(call.rank(0), call.integers(1)), false);
}

bool ReduceMean(Call& call) {
  return Reduce(call, call.input(0), MarkAxes(call.rank(0), call.integers(1)), true);
}

bool BiasGradient(Call& call) {
  const Tensor in = call.input(0).View(0, AroundChannels(call));
  std::vector<bool> summed(in.shape.size(), true);
  summed[1] = false;
  return Reduce(call, in, summed, false);
}

}  // namespace tf_int64::plans
