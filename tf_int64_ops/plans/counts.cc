// Accumulate: histograms. An int32 count that passes 2^31 raises.
#include "plans/cut.h"
#include "plans/plans.h"

namespace tf_int64::plans {

// Counting by row, the kernel takes its output's size in bytes as an `int`.
constexpr int64_t kWidestCount = 8;

double CountsBound(const CallSizes& call) {
  return call.rank(0) == 2 ? 1.0 * kWidestCount * call.dim(0, 0) * call.integer(1, 0) : 0;
}

// The inputs are the values, the number of bins, and weights that may be empty. With 2 axes in the
// output, each row is counted by itself.
void CountBins(Call& call) {
  const Tensor out = call.AllocateOutput();
  const bool by_row = out.rank() == 2;
  Cut cut(call, by_row ? kWidestCount : 1);
  for (int i : {0, 2}) {
    const Tensor in = call.input(i);
    if (i == 0 || in.size()) cut.In(i, by_row ? in : in.Flat(), by_row ? "rv" : "v");
  }
  cut.Out(out, by_row ? "r." : ".").JoinBy(call.flag("binary_output") ? "Maximum" : "AddV2").Run();
}

void Histogram(Call& call) {
  Cut(call).In(0, call.input(0).Flat(), "v").Out(call.AllocateOutput(), ".").Run();
}

}  // namespace tf_int64::plans
