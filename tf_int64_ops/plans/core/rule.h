// An op type's rule says what happens to its large, empty and hazardous calls. Each family of ops
// declares its rules at the end of the file that has its plans:
//
//   table.For("Tile").Plan("strided copy", Tile).OutputBound(TileBound);
//
// An op with no rule gets the guard alone, which raises for a large call.
#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "plans/core/call.h"

namespace tf_int64 {

// Runs a call, or throws Declined.
using Plan = std::function<void(Call&)>;
// These three run for small calls too, so they are cheap. None may assume that the inputs are
// valid.
using Bound = double (*)(const CallSizes&);
using Condition = bool (*)(const CallSizes&);
using PassCondition = bool (*)(const Inputs&);

// How much of a call can bring its rule into play, if no input is large or empty. With the two
// products, each factor is taken as one more than it is, and the whole kThreadsPerRow times.
enum class Screening : uint8_t {
  kNone,    // Nothing: the rule has no bound and no hazard.
  kSizes,   // The bound is at most the product of the inputs' sizes.
  kShapes,  // It is at most that, times the product of the integers in host memory.
  kByRule,
};

// Some of the tensors of rank 1 that a stock kernel allocates.
enum class Vectors : uint8_t { kNone, kTemporaries, kTemporariesAndOutputs };

// RuleRow explains the fields.
struct Rule {
  std::string_view kind = "guard";
  Plan plan;
  int64_t limit = kSafeLimit;
  Bound output_bound = nullptr;
  Bound work_bound = nullptr;
  bool passes = false;
  PassCondition passes_if = nullptr;
  bool fails_early = false;
  int batched_rank = 0;
  bool writes_to_input = false;
  Vectors needed_vectors = Vectors::kNone;
  Plan when_empty;
  int empty_inputs = 0;
  Condition hazard = nullptr;
  Plan detour;
  Screening screening = Screening::kNone;

  bool is_guarded() const { return !plan && !passes && !passes_if; }
};

// Sets one part of the rules of some ops. An op may stand in several rows.
class RuleRow {
 public:
  explicit RuleRow(std::vector<Rule*> rules) : rules_(std::move(rules)) {}

  // `plan` takes the calls with a large input, variable or output. `kind` names its method,
  // such as "rows", in logs and in the op table. Plans that work alike share one.
  RuleRow& Plan(std::string_view kind, const tf_int64::Plan& plan);
  // A tensor is large above this size, which is at least kHalfLimit, and not above kSafeLimit.
  RuleRow& Above(int64_t limit);
  // At least the output's size, for an op whose output can be larger than its inputs.
  RuleRow& OutputBound(Bound bound, Screening screening = Screening::kByRule);
  // The same, where an input holds the output's shape.
  template <int kInput>
  RuleRow& OutputShapeIn() {
    return OutputBound([](const CallSizes& call) { return call.product(kInput); },
                       Screening::kShapes);
  }
  // What the stock kernel counts though no tensor holds it. The plan runs if that is large.
  RuleRow& WorkBound(Bound bound, Screening screening = Screening::kByRule);

  // The stock kernel is right at any size; or it is for these inputs.
  RuleRow& Pass();
  RuleRow& PassIf(PassCondition condition);
  // The stock kernel is wrong from kSafeLimit on, so the guard starts there.
  RuleRow& FailsEarly();
  // In a tensor of this rank, the first axis is a batch. The guard then advises a smaller one.
  RuleRow& BatchedAtRank(int rank);
  // The op writes to an input that is no variable.
  RuleRow& WritesToInput();
  // The stock kernel ends the process if it is denied one of these, such as a library's workspace.
  // So neither the guard nor the plan stops it at one.
  RuleRow& Needs(Vectors vectors);

  // `plan` takes the calls in which one of the first `inputs` inputs is empty.
  RuleRow& WhenEmpty(const tf_int64::Plan& plan, int inputs = 1);
  // The stock kernel may go wrong on these calls, though no tensor is large or empty. The detour
  // takes them if there is one and it does not decline, and otherwise the op's plan.
  RuleRow& Hazard(Condition hazard, const tf_int64::Plan& detour = nullptr);

 private:
  template <class Field, class Value>
  RuleRow& Set(Field Rule::* field, const Value& value);
  RuleRow& Screen(Screening screening);

  const std::vector<Rule*> rules_;
};

struct RuleTable : std::map<std::string_view, Rule> {
  // `ops` are separated by spaces.
  RuleRow For(std::string_view ops);
};

// The plan that calls `function` with these further arguments.
template <class Function, class... Arguments>
Plan With(Function function, Arguments... arguments) {
  return [=](Call& call) { function(call, arguments...); };
}

std::vector<std::string_view> Words(std::string_view text);

}  // namespace tf_int64
