#include "xla/lowerings/lower.h"

#include "runtime/call/op_sizes.h"
#include "runtime/dispatch/guard.h"
#include "xla/lowerings/counts.h"
#include "xla/lowerings/empty.h"
#include "xla/lowerings/narrowed.h"
#include "xla/lowerings/pieces.h"
#include "xla/lowerings/rules.h"

namespace tf_int64 {
namespace {

std::optional<Oversized> FindLargeTensor(tf::OpKernelContext* context) {
  for (const tf::TensorValue& input : context->params()->inputs) {
    if (input.tensor && input->NumElements() > kStockLimit) return {{"input", input->shape()}};
  }
  for (int i = 0; i < context->num_outputs(); ++i) {
    const tf::Tensor* output = context->mutable_output(i);
    if (output && output->NumElements() > kStockLimit) return {{"output", output->shape()}};
  }
  return std::nullopt;
}

// Fails for an op that has not been shown to be right under XLA, if it has a large input, or a
// large output once it has been lowered.
absl::Status GuardUnderXla(tf::OpKernelContext* context) {
  const std::string& op = context->op_kernel().type_string();
  const std::optional<Oversized> large = FindLargeTensor(context);
  if (!large) return absl::OkStatus();
  const int64_t size = large->shape.num_elements();
  const Decision decision = DecideCompiledCall(op, OpSizes<CallSizes>(context), size);
  if (decision.route != Route::kRefusal) return absl::OkStatus();
  const std::string shape = large->shape.DebugString();
  Record({op, "guard", {}, shape + " under XLA"});
  return absl::ResourceExhaustedError(absl::StrCat(
      op, ": ", large->role, " ", shape, " has ", WithCommas(size),
      " elements; under XLA this op is known to be right only up to ",
      WithCommas(decision.guard_limit), ". Work on a part at a time, or turn jit_compile off."));
}

void RefuseLowering(tf::OpKernelContext* context, const tf::TensorShape& shape) {
  const std::string& op = context->op_kernel().type_string();
  Record({op, "guard", {}, shape.DebugString() + " under XLA"});
  const XlaRule& rule = XlaRuleOf(op);
  const std::string message =
      absl::StrCat(op, ": ", shape.DebugString(), " has ", WithCommas(shape.num_elements()),
                   " elements; XLA ", rule.fault, ". ", rule.way_out, ".");
  ReplaceStatus(context, absl::ResourceExhaustedError(message));
}

// The kind of the lowering of ours that has taken the call. If it is empty, nothing has been done.
std::string_view TryOurs(Translation& call, const XlaRule& rule) {
  const OpSizes<CallSizes> sizes(call.op_kernel_context());
  int64_t largest = 0;
  for (int i = 0; i < call.num_inputs(); ++i) largest = std::max(largest, sizes.size(i));
  if (rule.sample_rank && largest > Lowered(rule.limit) &&
      LowerAtLongest(call, *rule.sample_rank)) {
    return "rows";
  }
  if (rule.whole_axes) return LowerInPieces(call, *rule.whole_axes) ? "rows" : "";
  const bool is_large = sizes.size(rule.data_input) > Lowered(rule.limit);
  return is_large && rule.lowering(call, ShapeOf(call.Input(rule.data_input))) ? rule.kind : "";
}

// Whether the call has been dealt with.
bool LowerInPlaceOfStock(tf::OpKernelContext* context, const XlaRule& rule) {
  if (!rule.lowering && !rule.whole_axes) return false;
  Translation call(context);
  try {
    const std::string_view kind = TryOurs(call, rule);
    if (kind.empty()) return false;
    Record({context->op_kernel().type_string(),
            std::string(kind),
            {},
            context->input(rule.data_input).shape().DebugString() + " under XLA"});
  } catch (const Failure& failure) {
    context->SetStatus(failure.status);
  }
  return true;
}

void LowerForGpu(tf::OpKernelContext* context, absl::FunctionRef<void()> stock) {
  const std::string& op = context->op_kernel().type_string();
  const XlaRule& rule = XlaRuleOf(op);
  if (rule.check) context->SetStatus(rule.check(*context));
  if (!context->status().ok()) return;
  const tf::TensorShape shape = context->input(rule.data_input).shape();
  const bool is_exempt = IsExempt(op);
  const bool is_refused = IsRefusedByXlaRule(op, OpSizes<CallSizes>(context));
  // No cut makes a whole part smaller.
  if (!is_exempt && !(is_refused && rule.whole_axes) && LowerInPlaceOfStock(context, rule)) return;
  if (is_refused) return RefuseLowering(context, shape);
  if (shape.num_elements() > rule.limit && !is_exempt) {
    stock();
    if (rule.went_wrong && rule.went_wrong(*context, shape)) RefuseLowering(context, shape);
  } else if (MayMeetEmptyTensor(context)) {
    ReplaceStatus(context, TranslateEmpty(context, stock));
  } else {
    stock();
  }
}

}  // namespace

void LowerOp(tf::Device* device, tf::OpKernelContext* context, absl::FunctionRef<void()> stock) {
  context->SetStatus(CheckTranslatedArithmetic(device, context));
  if (!context->status().ok()) return;
  if (device->device_type() != "XLA_GPU_JIT" || !context->num_inputs() || !context->has_input(0) ||
      context->input_is_ref(0)) {
    return stock();
  }
  if (LowerWithInt32Shape(device, context)) return;
  context->SetStatus(GuardUnderXla(context));
  if (context->status().ok()) LowerForGpu(context, stock);
  if (context->status().ok()) context->SetStatus(GuardUnderXla(context));
}

}  // namespace tf_int64
