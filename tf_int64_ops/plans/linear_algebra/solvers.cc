// Solvers and factorizations. A large call is refused.

#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {

void AddSolversRules(RuleTable& table) {
  // Each has a loop over all elements that wraps just under 2^31.
  table.For("Cholesky Lu MatrixInverse MatrixSolve SelfAdjointEigV2 Svd").FailsEarly();
  table.For("Lu").WhenEmpty(AllZeros);
  table.For("TridiagonalSolve").WhenEmpty(AllZeros, /*inputs=*/2);
}

}  // namespace tf_int64::plans
