#include "xla/lowerings/lower.h"

#include "runtime/call/op_sizes.h"
#include "runtime/dispatch/guard.h"
#include "xla/lowerings/counts.h"
#include "xla/lowerings/empty.h"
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
  const Decision decision = DecideCall(op, OpSizes<CallSizes>(context), size, Stage::kCompiled);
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
  const std::string message = absl::StrCat(
      op, ": ", shape.DebugString(), " has ", WithCommas(shape.num_elements()),
      " elements; XLA counts a size of this call in 32 bits. Work on a part at a time, or turn "
      "jit_compile off.");
  ReplaceStatus(context, absl::ResourceExhaustedError(message));
}

// False, with nothing done, unless a lowering of ours takes the call.
bool LowerInPlaceOfStock(tf::OpKernelContext* context, const XlaRule& rule) {
  if (!rule.lowering) return false;
  tf::XlaOpKernelContext call(context);
  const absl::StatusOr<xla::Shape> x = call.InputXlaShape(0);
  if (!x.ok() || x->dimensions().empty() || !rule.lowering(call, *x)) return false;
  Record({context->op_kernel().type_string(),
          std::string(rule.kind),
          {},
          x->ToString() + " under XLA"});
  return true;
}

void LowerForGpu(tf::Device* device, tf::OpKernelContext* context,
                 absl::FunctionRef<void()> stock) {
  const std::string& op = context->op_kernel().type_string();
  const XlaRule& rule = XlaRuleOf(op);
  if (rule.check) context->SetStatus(rule.check(*context));
  if (!context->status().ok()) return;
  const tf::TensorShape shape = context->input(rule.data_input).shape();
  const bool is_exempt = IsExempt(op);
  if (rule.whole_axes && !is_exempt) {
    if (IsRefusedByXlaRule(op, OpSizes<CallSizes>(context))) return RefuseLowering(context, shape);
    if (LowerInPieces(device, context, *rule.whole_axes)) return;
  }
  if (shape.num_elements() > Lowered(rule.limit) && !is_exempt &&
      LowerInPlaceOfStock(context, rule)) {
    return;
  }
  if (shape.num_elements() > rule.limit && !is_exempt) {
    if (IsRefusedByXlaRule(op, OpSizes<CallSizes>(context))) return RefuseLowering(context, shape);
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
  context->SetStatus(GuardUnderXla(context));
  if (context->status().ok()) LowerForGpu(device, context, stock);
  if (context->status().ok()) context->SetStatus(GuardUnderXla(context));
}

}  // namespace tf_int64
