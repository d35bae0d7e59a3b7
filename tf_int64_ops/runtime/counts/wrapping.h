// Decides whether an int32 result that wraps is a count of a large tensor, and so an error.
// docs/usage.md states the rules for users.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "absl/status/status.h"

namespace tf_int64 {

enum class Form {
  kProduct,     // Elementwise, of two factors.
  kSum,         // Elementwise, or a difference.
  kTotal,       // Along axes.
  kRunProduct,  // Along axes.
  kCast,
};

struct CountingOp {
  std::string_view name;
  Form form;
};

inline constexpr CountingOp kCountingOps[] = {
    {"Mul", Form::kProduct},     {"Square", Form::kProduct},     {"Pow", Form::kProduct},
    {"Add", Form::kSum},         {"AddV2", Form::kSum},          {"AddN", Form::kSum},
    {"Sub", Form::kSum},         {"Sum", Form::kTotal},          {"Cumsum", Form::kTotal},
    {"Prod", Form::kRunProduct}, {"Cumprod", Form::kRunProduct}, {"Cast", Form::kCast}};

// Null for any other op.
const CountingOp* FindCountingOp(std::string_view name);

// The least and the greatest of some values. A double holds every count exactly.
struct Extremes {
  double least = 0, greatest = 0;
};

// All that the decision needs of one call.
struct Arithmetic {
  const CountingOp* op;
  std::array<Extremes, 2> operands;
  Extremes result;          // As it would be if nothing wrapped.
  int64_t size = 1;         // Of the first operand.
  int64_t terms = 1;        // In each total.
  bool is_no_hash = false;  // For a cast: its values are real numbers, or many and in order.
};

// Whether a total of a tensor of this size can be a count, before any value is read.
bool MayTotalCounts(int64_t size);

// The size of the large tensor that the operands come from, or 0. It does not read `result`.
int64_t ElementsCounted(const Arithmetic& call);

// Fails if the result is a count that int32 can't hold. One that fits is learned as a count.
absl::Status RequireCountFits(const Arithmetic& call);

}  // namespace tf_int64
