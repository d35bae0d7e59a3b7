// The ops whose lowering by TensorFlow is wrong for some large calls.
#pragma once

#include "plans/core/call.h"
#include "plans/core/limits.h"
#include "runtime/hook/hook.h"
#include "xla/lowerings/large.h"

namespace tf_int64 {

struct XlaRule {
  int data_input = 0;
  int64_t limit = kStockLimit;  // Ours and the conditions are asked above this size of the data.
  // Asked of every call, at any size.
  absl::Status (*check)(tf::OpKernelContext&) = nullptr;
  // Ours, and its name in logs.
  Lowering lowering = nullptr;
  std::string_view kind;
  // If stock's is given a part of the batch at a time: how many last axes of each input stay whole.
  std::optional<int> whole_axes;
  // Stock's would end the process, wrap with no trace, or fail only later. The call is refused.
  bool (*cannot_lower)(const CallSizes&) = nullptr;
  // Asked after stock's, whose errors would speak of sizes that the caller never gave. Likewise.
  bool (*went_wrong)(tf::OpKernelContext&, const tf::TensorShape& data) = nullptr;
  // For a forecast, which lowers nothing: whether `went_wrong` or a pass will refuse a large call.
  bool (*is_refused_later)(const Call&) = nullptr;
};

const XlaRule& XlaRuleOf(std::string_view op);

// By its `cannot_lower`, or for a matrix that is large by itself. The lowering and `check` both ask
// this.
bool IsRefusedByXlaRule(const std::string& op, const CallSizes& call);

}  // namespace tf_int64
