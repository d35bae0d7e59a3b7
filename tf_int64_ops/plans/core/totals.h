// Combines the partial results of pieces, in float32 or wider.
#pragma once

#include "plans/core/call.h"

namespace tf_int64::plans {

// The type in which a piece must give its part of a sum or a product. A 16-bit part would be
// rounded, or overflow, where the stock kernel keeps float32 until the end.
inline Type PartialType(Type result) { return Is16BitFloat(result) ? Type::kFloat32 : result; }

// How much smaller a piece of int32 is where it is added up in int64, to take the same memory.
constexpr int64_t kInt64Weight = 8;

// Throws Overflow unless int32 holds each of these int64 totals, which are no more than a piece.
void RequireTotalsFitInt32(Call& call, const Tensor& wide);

class Total {
 public:
  // `op` is the elementwise op that joins two partial results.
  explicit Total(const char* op = "AddV2") : op_(op) {}

  // `part` is no larger than a piece, and is not used again by the caller.
  void Add(Call& call, const Tensor& part);
  int64_t parts() const { return parts_; }
  // In the type of `out`, or else of the parts. Throws Overflow if an int32 total does not fit.
  Tensor Finish(Call& call, const Tensor& out = {});

 private:
  const char* op_;
  Tensor total_;
  Type type_{};
  int64_t parts_ = 0;
};

}  // namespace tf_int64::plans
