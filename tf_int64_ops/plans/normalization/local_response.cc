// Local response normalization, which treats each pixel by itself.

#include "plans/core/cut.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// cuDNN gets images of the caller's own shape, as far as they fit.
void EachPixel(Call& call) {
  Cut cut(call);
  for (int i = 0; i < call.input_count(); ++i) cut.In(i, "nhw.");
  cut.Out(call.AllocateOutput(), "nhw.").AtMost('n', kMaxCudnnBatch).Run();
}

bool HasTooManyImages(const CallSizes& call) {
  return call.rank(0) && call.dim(0, 0) > kMaxCudnnBatch;
}

}  // namespace

void AddLocalResponseRules(RuleTable& table) {
  table.For("LRN LRNGrad").Plan("rows", EachPixel).Hazard(HasTooManyImages).WhenEmpty(AllZeros);
}

}  // namespace tf_int64::plans
