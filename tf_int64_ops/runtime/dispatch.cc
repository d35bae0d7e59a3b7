#include "runtime/dispatch.h"

#include <mutex>
#include <set>

#include "absl/strings/match.h"
#include "runtime/count_hooks.h"
#include "runtime/describe.h"
#include "runtime/guard.h"
#include "runtime/op_call.h"
#include "runtime/rejection.h"
#include "runtime/screen.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;

// A stock kernel whose op has a plan is stopped with this if it asks for a large tensor, and the
// plan gets its turn.
constexpr std::string_view kStop = "not a failure: tf_int64 runs this op in pieces instead";

// Marks a call whose plan has had its turn. An asynchronous kernel allocates on another thread.
class PastItsPlan {
 public:
  explicit PastItsPlan(const Context* context) : context_(context) {
    std::lock_guard lock(all().mutex);
    all().contexts.insert(context);
  }
  ~PastItsPlan() {
    std::lock_guard lock(all().mutex);
    all().contexts.erase(context_);
  }
  static bool Holds(const Context* context) {
    std::lock_guard lock(all().mutex);
    return all().contexts.count(context);
  }

 private:
  struct All {
    std::mutex mutex;
    std::set<const Context*> contexts;
  };
  static All& all() {
    static auto* one = new All;
    return *one;
  }
  const Context* const context_;
};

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
  if (tensor.shape.num_elements() <= Lowered(rule.limit)) return absl::OkStatus();
  if (rule.plan && !RunsWhole(context, rule) && !PastItsPlan::Holds(context)) {
    // A context keeps its first error, so this one lasts though the kernel rewords it or goes on.
    context->SetStatus(absl::OutOfRangeError(kStop));
    return context->status();
  }
  return Guard(context, rule, tensor);
}

// Whether the stock kernel was stopped. The context is then put back as it was before.
bool WasStopped(Context* context) {
  if (ABSL_PREDICT_TRUE(context->status().ok()) ||
      !absl::StrContains(context->status().message(), kStop)) {
    return false;
  }
  StatusAccess::Clear(context);
  context->ResetOutputs(context->num_outputs());
  return true;
}

// What is known of a call's size before its kernel runs.
struct Sizing {
  std::optional<Oversized> large;  // The largest input, if that is large.
  bool may_need_plan = false;
  bool needs_plan = false;  // Whatever the shape function says.
};

Sizing SizeUp(Context* context, const Rule& rule, bool has_hazard) {
  const int64_t limit = Lowered(rule.limit);
  Sizing sizing{FindLargeInput(context, limit)};
  const bool over = rule.output_bound && rule.output_bound(OpSizes<CallSizes>(context)) > limit;
  sizing.needs_plan = has_hazard || sizing.large || (over && rule.bound_is_work);
  sizing.may_need_plan = sizing.needs_plan || over;
  return sizing;
}

// Whether the call may go on to its stock kernel.
bool PassesGuard(Context* context, const Rule& rule, const std::optional<Oversized>& large) {
  if (large) context->SetStatus(Guard(context, rule, *large));
  return !large || context->status().ok();
}

// An asynchronous kernel is waited for here, which costs little beside the work of a large call.
void RunPlan(tf::Device* device, tf::OpKernel* kernel, Context* context, const Rule& rule,
             Sizing sizing) {
  const bool on_host = context->num_outputs() && context->output_memory_type(0) == tf::HOST_MEMORY;
  absl::Status shapes;
  if (!on_host && !RunsWhole(context, rule)) {
    OpCall call(device, kernel, context);
    shapes = call.InferShapes();
    if (absl::IsInvalidArgument(shapes) && sizing.large) {
      return context->SetStatus(AsStockRejects(device, context, shapes));
    }
    if (shapes.ok()) {
      const tf::TensorShape out = call.LargestOutput();
      if (out.num_elements() >
          (sizing.large ? sizing.large->shape.num_elements() : Lowered(rule.limit))) {
        sizing.large = {"output", out};
      } else if (!sizing.needs_plan) {
        StockCompute(device, kernel, context);
        if (!WasStopped(context)) return;
      }
      const absl::StatusOr<bool> ran = call.RunPlan(rule);
      if (call.plan_rejected()) {
        return context->SetStatus(AsStockRejects(device, context, ran.status()));
      }
      if (!ran.ok() || *ran) return context->SetStatus(ran.status());
    }
  }
  const PastItsPlan mark(context);
  if (PassesGuard(context, rule, sizing.large)) StockCompute(device, kernel, context);
  // A kernel may ask for its large output before it checks its inputs. No smaller batch cures that.
  if (absl::IsInvalidArgument(shapes) && absl::IsResourceExhausted(context->status())) {
    StatusAccess::Clear(context);
    context->SetStatus(shapes);
  }
}

// Whether `instead` has dealt with the call. Shape functions reject some calls that kernels take,
// so a plan that needs such a shape declines.
bool RanInstead(tf::Device* device, tf::OpKernel* kernel, Context* context, const Rule& instead) {
  OpCall call(device, kernel, context);
  call.InferShapes().IgnoreError();
  const absl::StatusOr<bool> ran = call.RunPlan(instead);
  context->SetStatus(ran.status());
  return !ran.ok() || *ran;
}

bool IsEmpty(const Context* context, const Rule& rule) {
  const auto inputs = context->params()->inputs.subspan(0, rule.empty_inputs);
  return !absl::c_all_of(inputs, [](tf::TensorValue input) { return input->NumElements(); });
}

bool HasHazard(Context* context, const Rule& rule) {
  return rule.hazard && rule.hazard(OpSizes<CallSizes>(context)) &&
         !IsExempt(context->op_kernel().type_string_view());
}

const Sizing kAfterStop{std::nullopt, true, true};

// Whether a plan or the guard has dealt with the call.
ABSL_ATTRIBUTE_NOINLINE bool Intercept(tf::Device* device, tf::OpKernel* kernel, Context* context,
                                       const Rule& rule, bool has_hazard) {
  if (IsEmpty(context, rule) && RanInstead(device, kernel, context, {"empty", rule.when_empty})) {
    return true;
  }
  if (has_hazard && rule.detour && RanInstead(device, kernel, context, {"detour", rule.detour})) {
    return true;
  }
  const Sizing sizing = SizeUp(context, rule, has_hazard);
  if (!rule.plan || !sizing.may_need_plan) return !PassesGuard(context, rule, sizing.large);
  RunPlan(device, kernel, context, rule, sizing);
  return true;
}

ABSL_ATTRIBUTE_NOINLINE void RunPlanIfStopped(tf::Device* device, tf::OpKernel* kernel,
                                              Context* context) {
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (rule.plan && WasStopped(context)) RunPlan(device, kernel, context, rule, kAfterStop);
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline void TryStock(tf::Device* device, tf::OpKernel* kernel,
                                                  Context* context) {
  StockCompute(device, kernel, context);
  if (ABSL_PREDICT_FALSE(!context->status().ok())) RunPlanIfStopped(device, kernel, context);
}

ABSL_ATTRIBUTE_NOINLINE void RunByRule(tf::Device* device, tf::OpKernel* kernel, Context* context,
                                       bool is_plain) {
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (rule.passes) return StockCompute(device, kernel, context);
  const bool has_hazard = HasHazard(context, rule);
  if (!is_plain || has_hazard ||
      (rule.output_bound && rule.output_bound(OpSizes<CallSizes>(context)) > Lowered(rule.limit))) {
    if (Intercept(device, kernel, context, rule, has_hazard)) return;
  }
  TryStock(device, kernel, context);
}

ABSL_ATTRIBUTE_NOINLINE void RunAndLearn(tf::Device* device, tf::OpKernel* kernel,
                                         Context* context) {
  LearnShapesOfInputs(*context);
  RunByRule(device, kernel, context, false);
  LearnPositions(context);
}

}  // namespace

// An eager op comes with kernels for its arguments and results, which have no inputs or no outputs,
// and need no rule.
ABSL_ATTRIBUTE_HOT void Dispatch(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  if (ABSL_PREDICT_FALSE(!HasPlainInputs(*context))) return RunAndLearn(device, kernel, context);
  if (!context->num_inputs() || !context->num_outputs()) {
    return StockCompute(device, kernel, context);
  }
  if (!IsClear(*kernel, *context)) return RunByRule(device, kernel, context, true);
  TryStock(device, kernel, context);
}

void DispatchAsync(tf::Device* device, tf::AsyncOpKernel* kernel, Context* context,
                   tf::AsyncOpKernel::DoneCallback done) {
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (rule.passes) return StockComputeAsync(device, kernel, context, std::move(done));
  if (Intercept(device, kernel, context, rule, HasHazard(context, rule))) {
    LearnPositions(context);
    return done();
  }
  if (!rule.plan) return StockComputeAsync(device, kernel, context, std::move(done));
  StockComputeAsync(device, kernel, context, [=, &rule, done = std::move(done)] {
    if (!WasStopped(context)) return done();
    // This may be the thread on which the plan's own pieces would have to be told of their end.
    tf::Env::Default()->SchedClosure([=, &rule] {
      RunPlan(device, kernel, context, rule, kAfterStop);
      done();
    });
  });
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
