// Accumulate: histograms. An int32 count that passes 2^31 raises.
#include "plans/cut.h"
#include "plans/plans.h"

namespace tf_int64::plans {

// The inputs are the values, the number of bins, and weights that may be empty. With 2 axes in the
// output, each row is counted by itself.
void CountBins(Call& call) {
  const Tensor out = call.AllocateOutput();
  const bool by_row = out.rank() == 2;
  Cut cut(call);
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
