#include "plans/core/rule.h"

namespace tf_int64 {

template <class Field, class Value>
RuleRow& RuleRow::Set(Field Rule::* field, const Value& value) {
  for (Rule* rule : rules_) rule->*field = value;
  return *this;
}

RuleRow& RuleRow::Screen(Screening screening) {
  for (Rule* rule : rules_) rule->screening = std::max(rule->screening, screening);
  return *this;
}

RuleRow& RuleRow::Plan(std::string_view kind, const tf_int64::Plan& plan) {
  for (const Rule* rule : rules_) {
    if (rule->plan || rule->passes) throw std::logic_error("an op has two plans");
  }
  return Set(&Rule::kind, kind).Set(&Rule::plan, plan);
}

RuleRow& RuleRow::Above(int64_t limit) { return Set(&Rule::limit, limit); }

RuleRow& RuleRow::OutputBound(Bound bound, Screening screening) {
  return Set(&Rule::output_bound, bound).Screen(screening);
}

RuleRow& RuleRow::WorkBound(Bound bound, Screening screening) {
  return Set(&Rule::work_bound, bound).Screen(screening);
}

RuleRow& RuleRow::Pass() { return Set(&Rule::kind, "pass").Set(&Rule::passes, true); }

RuleRow& RuleRow::PassIf(PassCondition condition) {
  for (Rule* rule : rules_) {
    if (!rule->plan) rule->kind = "pass";
  }
  return Set(&Rule::passes_if, condition);
}

RuleRow& RuleRow::FailsEarly() { return Set(&Rule::fails_early, true); }

RuleRow& RuleRow::BatchedAtRank(int rank) { return Set(&Rule::batched_rank, rank); }

RuleRow& RuleRow::WritesToInput() { return Set(&Rule::writes_to_input, true); }

RuleRow& RuleRow::Needs(Vectors vectors) { return Set(&Rule::needed_vectors, vectors); }

RuleRow& RuleRow::WhenEmpty(const tf_int64::Plan& plan, int inputs) {
  return Set(&Rule::when_empty, plan).Set(&Rule::empty_inputs, inputs);
}

RuleRow& RuleRow::Hazard(Condition hazard, const tf_int64::Plan& detour) {
  for (const Rule* rule : rules_) {
    if (rule->hazard) throw std::logic_error("an op has two hazards");
  }
  return Set(&Rule::hazard, hazard).Set(&Rule::detour, detour).Screen(Screening::kByRule);
}

RuleRow RuleTable::For(std::string_view ops) {
  std::vector<Rule*> rules;
  for (std::string_view op : Words(ops)) rules.push_back(&(*this)[op]);
  return RuleRow(rules);
}

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find(' ', start), text.size());
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

}  // namespace tf_int64
