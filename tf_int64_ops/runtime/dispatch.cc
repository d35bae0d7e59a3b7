#include "runtime/dispatch.h"

#include "runtime/describe.h"
#include "runtime/guard.h"
#include "runtime/op_call.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;

// A stock kernel that is running although its op has a plan. If it asks for a large tensor, it is
// stopped, and the plan gets its turn. Ops nest on one thread, so this names the call.
struct Attempt {
  const Context* context;
  bool stopped = false;
};
thread_local Attempt* attempt;

// `status_` is protected, and a failed status can't be replaced through the public members.
struct StatusAccess : Context {
  static void Clear(Context* context) { context->*& StatusAccess::status_ = absl::OkStatus(); }
};

// A function's kernel has the function's name for its type. Its ops come here one by one, unless
// XLA compiles it.
bool RunsWhole(Context* context, const Rule& rule) {
  const tf::OpKernel& kernel = context->op_kernel();
  if (rule.passes_if) {
    const std::optional<Inputs> inputs = DescribeInputs(context);
    if (inputs && rule.passes_if(*inputs)) return true;
  }
  const tf::OpRegistrationData* op;
  return rule.passes || IsExempt(kernel.type_string_view()) ||
         !tf::OpRegistry::Global()->LookUp(kernel.type_string(), &op).ok();
}

int64_t GuardLimit(const Rule& rule) { return rule.fails_early ? threshold : guard_limit; }

absl::Status Guard(Context* context, const Rule& rule, const Oversized& tensor) {
  if (tensor.shape.num_elements() <= GuardLimit(rule) || RunsWhole(context, rule))
    return absl::OkStatus();
  return Refusal(context->op_kernel(), tensor, GuardLimit(rule));
}

absl::Status AdmitAllocation(Context* context, const Oversized& tensor,
                             tf::AllocatorAttributes attributes) {
  if (attributes.on_host() || !context->params()->op_kernel ||
      !context->device()->tensorflow_accelerator_device_info() ||
      context->device()->attributes().device_type() != tf::DEVICE_GPU) {
    return absl::OkStatus();
  }
  const tf::OpKernel& kernel = context->op_kernel();
  const Rule& rule = RuleOf(kernel.type_string_view());
  if (attempt && attempt->context == context && !RunsWhole(context, rule)) {
    attempt->stopped = true;
    return absl::OutOfRangeError("not a failure: tf_int64 runs this op in pieces instead");
  }
  return Guard(context, rule, tensor);
}

// Returns whether the stock kernel was stopped, and has left the context as it found it.
bool TryStock(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  Attempt mine{context};
  Attempt* const outer = std::exchange(attempt, &mine);
  StockCompute(device, kernel, context);
  attempt = outer;
  if (ABSL_PREDICT_TRUE(!mine.stopped) || context->status().ok()) return false;
  StatusAccess::Clear(context);
  context->ResetOutputs(context->num_outputs());
  return true;
}

void RunGuarded(tf::Device* device, tf::OpKernel* kernel, Context* context, const Rule& rule,
                const std::optional<Oversized>& large) {
  const absl::Status status = large ? Guard(context, rule, *large) : absl::OkStatus();
  status.ok() ? StockCompute(device, kernel, context) : context->SetStatus(status);
}

// `large` is the largest input, if that is large. `stopped` says that the stock kernel has asked
// for a large tensor.
void RunPlan(tf::Device* device, tf::OpKernel* kernel, Context* context, const Rule& rule,
             std::optional<Oversized> large, bool stopped) {
  if (RunsWhole(context, rule) || context->output_memory_type(0) == tf::HOST_MEMORY) {
    return StockCompute(device, kernel, context);
  }
  OpCall call(device, kernel, context);
  const absl::Status shapes = call.InferShapes();
  if (absl::IsInvalidArgument(shapes) && large) return context->SetStatus(shapes);
  if (shapes.ok()) {
    const tf::TensorShape out(call.output_shape(0));
    if (out.num_elements() > (large ? large->shape.num_elements() : threshold.load())) {
      large = {"output", out};
    }
    if (!large && !stopped && !TryStock(device, kernel, context)) return;
    const absl::StatusOr<bool> ran = call.Run(rule);
    if (!ran.ok() || *ran) return context->SetStatus(ran.status());
  }
  RunGuarded(device, kernel, context, rule, large);
}

}  // namespace

void Dispatch(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (rule.passes) return StockCompute(device, kernel, context);
  const int64_t limit = threshold.load(std::memory_order_relaxed);
  const std::optional<Oversized> large = FindLargeInput(context, limit);
  if (!rule.plan) return RunGuarded(device, kernel, context, rule, large);
  const bool may_be_large =
      large || (rule.output_bound && rule.output_bound(OpSizes<CallSizes>(context)) > limit);
  if (may_be_large || TryStock(device, kernel, context)) {
    RunPlan(device, kernel, context, rule, large, /*stopped=*/!may_be_large);
  }
}

void DispatchAsync(tf::Device* device, tf::AsyncOpKernel* kernel, Context* context,
                   tf::AsyncOpKernel::DoneCallback done) {
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (const auto large = rule.passes ? std::nullopt : FindLargeInput(context, threshold)) {
    context->SetStatus(Guard(context, rule, *large));
    if (!context->status().ok()) return done();
  }
  StockComputeAsync(device, kernel, context, std::move(done));
}

absl::Status AdmitOutput(Context* context, const tf::TensorShape& shape,
                         tf::AllocatorAttributes attributes) {
  return AdmitAllocation(context, {"output", shape}, attributes);
}

absl::Status AdmitTemporary(Context* context, tf::DataType type, const tf::TensorShape& shape,
                            tf::AllocatorAttributes attributes) {
  if (context->params()->op_kernel && IsByteScratch(context->op_kernel(), type))
    return absl::OkStatus();
  return AdmitAllocation(context, {"temporary", shape}, attributes);
}

}  // namespace tf_int64
