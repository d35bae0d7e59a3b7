// What would become of a call, from its shapes, types and attributes alone. It takes the steps of
// runtime/dispatch, and follows a plan until that has checked the call's form.
#include "runtime/call/op_sizes.h"
#include "runtime/call/sketch_call.h"
#include "runtime/counts/known_counts.h"
#include "runtime/counts/wrapping.h"
#include "runtime/dispatch/guard.h"
#include "xla/lowerings/rules.h"

namespace tf_int64 {
namespace {

// Nothing if the plan declines.
std::optional<Forecast> FollowPlan(SketchCall& call, const Plan& plan, std::string_view kind) {
  try {
    if (call.is_known()) plan(call);
  } catch (const Declined&) {
    return std::nullopt;
  } catch (const TooLarge& error) {
    return Forecast{"guard", error.what()};
  } catch (const Overflow& error) {
    return Forecast{"count", error.what()};
  } catch (const WouldRun&) {
  } catch (const std::logic_error&) {  // A value that is not known has been taken for 0.
  }
  return Forecast{std::string(kind), "", call.scratch_bytes()};
}

Forecast OfRoute(Route route) {
  return {route == Route::kRefusal ? "guard" : route == Route::kPass ? "pass" : "", ""};
}

Forecast UnderXla(const SketchCall& call) {
  const XlaRule& rule = XlaRuleOf(call.op());
  const bool is_large =
      call.input_count() && call.size(rule.data_input) > kStockLimit && !IsExempt(call.op());
  if (call.input_count() && (IsSureToBeRefused(call.op(), call) ||
                             (is_large && rule.is_refused_later && rule.is_refused_later(call)))) {
    return {"guard", absl::StrCat("XLA ", rule.fault, ". ", rule.way_out, ".")};
  }
  Forecast found = OfRoute(DecideCompiledCall(call.op(), call, call.largest()).route);
  if (found.kind == "guard")
    found.reason = "Under XLA this op is not known to be right at this size. Turn jit_compile off.";
  return found;
}

}  // namespace

Forecast Foresee(const Sketch& sketch) {
  SketchCall call(sketch);
  if (sketch.is_compiled) return UnderXla(call);
  const Rule& rule = RuleOf(call.op());
  if (rule.detour && call.is_known() && !IsExempt(call.op()) && rule.hazard(call)) {
    const std::optional<Forecast> found = FollowPlan(call, rule.detour, "");
    if (found && !found->reason.empty()) return *found;
    if (found && call.largest() <= call.limit()) return {};
  }
  const auto route = [&](Stage stage) {
    return DecideCall(call.op(), call, call.largest(), stage).route;
  };
  if (route(Stage::kFirstTry) != Route::kPlan) return OfRoute(route(Stage::kFirstTry));
  return FollowPlan(call, rule.plan, rule.kind).value_or(OfRoute(route(Stage::kAfterPlan)));
}

void MeetShape(const Shape& sides) { LearnShape(sides); }

std::string JudgeCount(const std::string& op, const std::array<Span, 3>& spans, int64_t size,
                       int64_t terms, bool is_real) {
  const auto of = [&](int i) { return Extremes{spans[i].first, spans[i].second}; };
  const CountingOp* counting = FindCountingOp(op);
  if (!counting) return "";
  return std::string(
      RequireCountFits({counting, {of(0), of(1)}, of(2), size, terms, is_real}).message());
}

}  // namespace tf_int64
