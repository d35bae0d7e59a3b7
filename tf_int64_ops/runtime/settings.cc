#include "runtime/settings.h"

#include <dlfcn.h>

#include <cstdio>
#include <mutex>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "plans/rules.h"
#include "release/framework.h"

namespace tf_int64 {
namespace {

// Only large calls read these.
struct Shared {
  std::mutex mutex;
  std::set<std::string, std::less<>> exempt, patched;
  std::optional<std::string> patched_library;
  std::string dropping;
  std::optional<std::vector<Event>> trace;
  bool logs = false;
  std::set<std::pair<std::string, std::string>> logged;
};
Shared& shared = *new Shared;

absl::flat_hash_map<std::string_view, Rule> RulesOfThisRelease() {
  absl::flat_hash_map<std::string_view, Rule> rules(Rules().begin(), Rules().end());
  for (auto& [op, rule] : rules) {
    if (release::LaunchesIn32Bits(op)) rule.passes_if = nullptr;
  }
  return rules;
}

}  // namespace

const Rule& RuleOf(std::string_view op) {
  static const Rule& kGuard = *new Rule;
  static const auto* rules = new auto(RulesOfThisRelease());
  const auto found = rules->find(op);
  return found == rules->end() ? kGuard : found->second;
}

void SplitAt(std::optional<int64_t> elements) {
  threshold = std::min(elements.value_or(kSafeLimit), kSafeLimit);
  guard_limit = std::min(elements.value_or(kStockLimit), kStockLimit);
}

void Exempt(const std::string& op) {
  std::lock_guard lock(shared.mutex);
  shared.exempt.insert(op);
}

bool IsExempt(std::string_view op) {
  std::lock_guard lock(shared.mutex);
  return shared.exempt.count(op);
}

void UsePatchedKernels(const std::vector<std::string>& ops, std::optional<std::string> library) {
  std::lock_guard lock(shared.mutex);
  shared.patched = {ops.begin(), ops.end()};
  shared.patched_library = std::move(library);
}

bool IsPatched(std::string_view op, const void* kernel_class) {
  std::lock_guard lock(shared.mutex);
  if (!shared.patched.count(op)) return false;
  if (!shared.patched_library) return true;
  Dl_info origin;
  return dladdr(kernel_class, &origin) && origin.dli_fname == *shared.patched_library;
}

void DropFirstPiece(const std::string& op) {
  std::lock_guard lock(shared.mutex);
  shared.dropping = op;
}

bool DropsFirstPiece(std::string_view op) {
  std::lock_guard lock(shared.mutex);
  return shared.dropping == op;
}

void StartTrace() {
  std::lock_guard lock(shared.mutex);
  shared.trace.emplace();
}

std::vector<Event> TakeTrace() {
  std::lock_guard lock(shared.mutex);
  return shared.trace ? std::exchange(*shared.trace, {}) : std::vector<Event>();
}

void LogLargeCalls(bool logs) {
  std::lock_guard lock(shared.mutex);
  shared.logs = logs;
}

void Record(Event event) {
  std::lock_guard lock(shared.mutex);
  if (shared.logs && event.kind != "empty" &&
      shared.logged.emplace(event.op, event.shapes).second) {
    const size_t pieces = std::set(event.cuts.begin(), event.cuts.end()).size();
    const std::string path = event.kind == "guard" ? "refused" : event.kind + " plan";
    const std::string parts =
        pieces > 1 ? ", written in " + std::to_string(pieces) + " pieces" : "";
    std::fprintf(stderr, "tf_int64: %s %s: %s%s\n", event.op.c_str(), event.shapes.c_str(),
                 path.c_str(), parts.c_str());
  }
  if (shared.trace) shared.trace->push_back(std::move(event));
}

}  // namespace tf_int64
