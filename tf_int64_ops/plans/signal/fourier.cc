// Fourier transforms. A large call is refused.

#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {

void AddFourierRules(RuleTable& table) {
  table.For("FFTND IFFTND IRFFT IRFFT2D IRFFT3D IRFFTND RFFT RFFT2D RFFT3D RFFTND")
      .WhenEmpty(AllZeros);
}

}  // namespace tf_int64::plans
