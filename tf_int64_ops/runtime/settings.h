// The runtime's process-wide state.
#pragma once

#include <atomic>
#include <string_view>

#include "plans/core/rule.h"
#include "runtime/runtime.h"

namespace tf_int64 {

// Sizes above `threshold` are large for an op with a plan, and above `guard_limit` for any op.
inline std::atomic<int64_t> threshold{kSafeLimit}, guard_limit{kStockLimit};

inline int64_t Lowered(int64_t limit) {
  return std::min(threshold.load(std::memory_order_relaxed), limit);
}
inline int64_t PieceSize() { return Lowered(kMaxPiece); }

const Rule& RuleOf(std::string_view op);
bool IsExempt(std::string_view op);
// `kernel_class` is any address that lies in the library of the kernel's class.
bool IsPatched(std::string_view op, const void* kernel_class);
bool DropsFirstPiece(std::string_view op);
void Record(Event event);

}  // namespace tf_int64
