// The one decision: whether a call runs on its stock kernel, takes its plan, or is refused.
// Dispatch, the allocation hooks, XLA's translator and `check` all ask it.
#pragma once

#include "plans/core/rule.h"

namespace tf_int64 {

enum class Stage {
  kFirstTry,
  kAfterPlan,  // The plan has declined, or can't take the call.
  kCompiled,   // XLA is to compile the op, so neither its stock kernel nor its plan runs.
};

struct Query {
  const Rule& rule;
  const CallSizes& call;
  int64_t largest;  // The size of the largest input, variable or output that is known so far.
  Stage stage;
  int64_t guard_limit;  // kStockLimit, unless a setting has lowered it.
  bool is_exempt;       // By the user's choice, or because the call only runs other ops.
  bool is_patched;      // The op's kernel is one of the patch series', and counts in 64 bits.
};

enum class Route {
  kStock,  // The call crosses no limit.
  kPass,   // It does, and runs whole all the same.
  kPlan,
  kRefusal,
};

struct Decision {
  Route route;
  int64_t guard_limit;  // The largest size that the op's own kernel is trusted with.
};

// It reads nothing but `query`.
Decision Decide(const Query& query);

}  // namespace tf_int64
