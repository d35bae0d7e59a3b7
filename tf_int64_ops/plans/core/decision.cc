#include "plans/core/decision.h"

namespace tf_int64 {
namespace {

bool IsLarge(const Query& query) {
  return query.largest > std::min(query.rule.limit, query.call.limit());
}

// A large call's hazard and bound are not asked for: they may lock a variable that its kernel
// holds.
bool NeedsPlan(const Query& query) {
  const Rule& rule = query.rule;
  if (!rule.plan || query.stage == Stage::kAfterPlan) return false;
  const int64_t limit = std::min(rule.limit, query.call.limit());
  return IsLarge(query) || (rule.hazard && rule.hazard(query.call)) ||
         (rule.work_bound && rule.work_bound(query.call) > limit);
}

bool RunsWhole(const Query& query) {
  if (query.rule.passes || query.is_exempt) return true;
  // A patch widens a kernel's counts. A small call with a hazard may overflow something else.
  if (query.is_patched && IsLarge(query)) return true;
  if (!query.rule.passes_if) return false;
  const std::optional<Inputs> inputs = query.call.described_inputs();
  return inputs && query.rule.passes_if(*inputs);
}

Route RouteUnderXla(const Query& query) {
  if (query.largest <= kStockLimit) return Route::kStock;
  return query.rule.is_guarded() && !query.is_exempt ? Route::kRefusal : Route::kPass;
}

}  // namespace

Decision Decide(const Query& query) {
  if (query.stage == Stage::kCompiled) return {RouteUnderXla(query), kStockLimit};
  const int64_t guard_limit = query.rule.fails_early ? query.call.limit() : query.guard_limit;
  const bool needs_plan = NeedsPlan(query), is_over = query.largest > guard_limit;
  if (!needs_plan && !is_over) return {Route::kStock, guard_limit};
  if (RunsWhole(query)) return {is_over ? Route::kPass : Route::kStock, guard_limit};
  return {needs_plan ? Route::kPlan : Route::kRefusal, guard_limit};
}

}  // namespace tf_int64
