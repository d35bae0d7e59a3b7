// The ops whose lowering by TensorFlow is wrong for some large calls.
#pragma once

#include "plans/core/call.h"
#include "plans/core/decision.h"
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
  // If its samples are independent, so that a batch may be taken at its longest: the rank of one.
  std::optional<int> sample_rank;
  // For an op without a plan, whose large calls are otherwise refused: a test shows them right.
  bool is_checked = false;
  // Stock's would end the process, wrap with no trace, or fail only later. The call is refused,
  // unless ours has taken it.
  bool (*cannot_lower)(const CallSizes&) = nullptr;
  // Why, and what to do, as the error says them.
  std::string_view fault = "counts a size of this call in 32 bits";
  std::string_view way_out = "Work on a part at a time, or turn jit_compile off";
  // Asked after stock's, whose errors would speak of sizes that the caller never gave. Likewise.
  bool (*went_wrong)(tf::OpKernelContext&, const tf::TensorShape& data) = nullptr;
  // For a forecast, which lowers nothing: whether a large call will be refused, though the op
  // has a lowering of ours or the refusal is that of `went_wrong` or of a pass.
  bool (*is_refused_later)(const Call&) = nullptr;
};

const XlaRule& XlaRuleOf(std::string_view op);

// What the guard says of a compiled call whose largest tensor has that many elements. It passes a
// call that the op's own rule will refuse, since that error gives the reason.
Decision DecideCompiledCall(const std::string& op, const CallSizes& call, int64_t largest);

// By its `cannot_lower`, or for a matrix that is large by itself.
bool IsRefusedByXlaRule(const std::string& op, const CallSizes& call);
// The same, and the op has no lowering of ours that might take the call first.
bool IsSureToBeRefused(const std::string& op, const CallSizes& call);

}  // namespace tf_int64
