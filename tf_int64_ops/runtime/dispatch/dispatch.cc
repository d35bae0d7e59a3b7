#include "runtime/dispatch/dispatch.h"

#include <mutex>
#include <set>
#include <typeinfo>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "plans/core/parts.h"
#include "runtime/call/describe.h"
#include "runtime/call/op_call.h"
#include "runtime/counts/count_hooks.h"
#include "runtime/dispatch/guard.h"
#include "runtime/dispatch/rejection.h"
#include "runtime/dispatch/screen.h"
#include "runtime/hook/self_test.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;

// A stock kernel whose op has a plan is stopped if it asks for a large tensor, and the plan gets
// its turn. The status that stops it has a payload of this type.
constexpr std::string_view kStopForPlan = "tf_int64/StopForPlan";

absl::Status StopForPlan() {
  absl::Status stop =
      absl::OutOfRangeError("not a failure: tf_int64 runs this op in pieces instead");
  stop.SetPayload(kStopForPlan, absl::Cord());
  return stop;
}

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

Decision DecideFor(Context* context, int64_t largest, Stage stage) {
  const tf::OpKernel& kernel = context->op_kernel();
  return DecideCall(kernel.type_string(), OpSizes<CallSizes>(context), largest, stage, &kernel);
}

int64_t SizeOf(const std::optional<Oversized>& large) {
  return large ? large->shape.num_elements() : 0;
}

absl::Status AdmitAllocation(Context* context, const Oversized& tensor,
                             tf::AllocatorAttributes attributes) {
  if (attributes.on_host() || !context->params()->op_kernel ||
      !context->device()->tensorflow_accelerator_device_info() ||
      context->device()->attributes().device_type() != tf::DEVICE_GPU) {
    return absl::OkStatus();
  }
  const tf::OpKernel& kernel = context->op_kernel();
  if (IsNeededVector(kernel, tensor)) return absl::OkStatus();
  const int64_t size = tensor.shape.num_elements();
  // The running kernel may hold a lock that its hazard would take.
  if (size <= Lowered(RuleOf(kernel.type_string_view()).limit)) return absl::OkStatus();
  const Stage stage = PastItsPlan::Holds(context) ? Stage::kAfterPlan : Stage::kFirstTry;
  const Decision decision = DecideFor(context, size, stage);
  if (decision.route == Route::kRefusal) return Refusal(kernel, tensor, decision.guard_limit);
  if (decision.route != Route::kPlan) return absl::OkStatus();
  // A context keeps its first error, so this one lasts though the kernel rewords it or goes on.
  context->SetStatus(StopForPlan());
  return context->status();
}

// Whether a kernel of the patch series has named a limit of its own, which a plan may not have.
// It does so before it writes anything, which is not true of a failed allocation.
bool IsBeyondItsPatch(const Context* context) {
  const tf::OpKernel& kernel = context->op_kernel();
  const std::string_view message = context->status().message();
  return (absl::StrContains(message, "its GPU kernel is right only up to") ||
          absl::StrContains(message, "cuDNN takes at most")) &&
         IsPatched(kernel.type_string_view(), &typeid(kernel));
}

// Whether the kernel was stopped, or has refused. The context is then put back as it was before.
bool WasStopped(Context* context) {
  if (!context->status().GetPayload(kStopForPlan) && !IsBeyondItsPatch(context)) return false;
  ReplaceStatus(context, absl::OkStatus());
  context->ResetOutputs(context->num_outputs());
  return true;
}

// For a call that no plan takes. Whether it may go on to its stock kernel.
bool PassesGuard(Context* context, const std::optional<Oversized>& large) {
  if (!large) return true;
  const Decision decision = DecideFor(context, SizeOf(large), Stage::kAfterPlan);
  if (decision.route != Route::kRefusal) return true;
  context->SetStatus(Refusal(context->op_kernel(), *large, decision.guard_limit));
  return false;
}

// Whether the call has been dealt with, once its outputs' shapes are known. `large` becomes the
// largest output, if that is large and larger still.
bool TriedPlan(tf::Device* device, OpCall& call, Context* context, const Rule& rule,
               std::optional<Oversized>& large, bool was_stopped) {
  const tf::TensorShape out = call.LargestOutput();
  if (out.num_elements() > std::max(SizeOf(large), Lowered(rule.limit))) large = {"output", out};
  if (!was_stopped && DecideFor(context, SizeOf(large), Stage::kFirstTry).route != Route::kPlan) {
    StockCompute(device, context->params()->op_kernel, context);  // Its bound was too high.
    if (!WasStopped(context)) return true;
  }
  const absl::StatusOr<bool> ran = call.RunPlan(rule.kind, rule.plan);
  context->SetStatus(call.plan_rejected() ? AsStockRejects(device, context, ran.status())
                                          : ran.status());
  return !ran.ok() || *ran;
}

// `large` is the largest input, if that is large. An asynchronous kernel is waited for here, which
// costs little beside the work of a large call.
void RunPlan(tf::Device* device, tf::OpKernel* kernel, Context* context, const Rule& rule,
             std::optional<Oversized> large, bool was_stopped) {
  const bool on_host = context->num_outputs() && context->output_memory_type(0) == tf::HOST_MEMORY;
  absl::Status shapes;
  if (!on_host) {
    OpCall call(device, kernel, context);
    shapes = call.InferShapes();
    if (absl::IsInvalidArgument(shapes) && large) {
      return context->SetStatus(AsStockRejects(device, context, shapes));
    }
    if (shapes.ok() && TriedPlan(device, call, context, rule, large, was_stopped)) return;
  }
  const PastItsPlan mark(context);
  if (PassesGuard(context, large)) StockCompute(device, kernel, context);
  // A kernel may ask for its large output before it checks its inputs. No smaller batch cures that.
  if (absl::IsInvalidArgument(shapes) && absl::IsResourceExhausted(context->status())) {
    ReplaceStatus(context, shapes);
  }
}

// Whether `plan` has dealt with the call. Shape functions reject some calls that kernels take, so a
// plan that needs such a shape declines.
bool RanInstead(tf::Device* device, tf::OpKernel* kernel, Context* context, std::string_view kind,
                const Plan& plan) {
  OpCall call(device, kernel, context);
  call.InferShapes().IgnoreError();
  const absl::StatusOr<bool> ran = call.RunPlan(kind, plan);
  context->SetStatus(ran.status());
  return !ran.ok() || *ran;
}

bool IsEmpty(const Context* context, const Rule& rule) {
  const auto inputs = context->params()->inputs.subspan(0, rule.empty_inputs);
  return !absl::c_all_of(inputs, [](tf::TensorValue input) { return input->NumElements(); });
}

// Whether an input is empty, and a side of it or a number among the host's inputs is beyond int32.
// No count is large then, but stock kernels keep sides in an `int` too.
bool IsEmptyButLong(Context* context) {
  const auto is_long = [](int64_t side) { return side > kStockLimit; };
  bool has_empty = false, has_long = false;
  for (int i = 0; i < context->num_inputs(); ++i) {
    const tf::Tensor* input = context->params()->inputs[i].tensor;
    if (!input || input->dtype() == tf::DT_RESOURCE || context->input_is_ref(i)) return false;
    if (input->NumElements() == 0) {
      has_empty = true;
      has_long |= absl::c_any_of(input->shape().dim_sizes(), is_long);
    } else if (input->dtype() == tf::DT_INT64 && input->dims() <= 1 &&
               input->NumElements() <= tf::TensorShape::MaxDimensions() &&
               context->input_memory_type(i) == tf::HOST_MEMORY) {
      const auto* values = static_cast<const int64_t*>(input->data());
      has_long |= std::any_of(values, values + input->NumElements(), is_long);
    }
  }
  return has_empty && has_long;
}

// Where every output is empty, the shape function has all there is to know.
bool SetEmptyOutputs(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  OpCall call(device, kernel, context);
  if (!call.InferShapes().ok() || !call.HasOnlyEmptyOutputs()) return false;
  context->SetStatus(call.RunPlan("empty", plans::AllZeros).status());
  return true;
}

bool HasHazard(Context* context, const Rule& rule) {
  return rule.hazard && rule.hazard(OpSizes<CallSizes>(context)) &&
         !IsExempt(context->op_kernel().type_string_view());
}

bool IsOver(Context* context, const Rule& rule, Bound bound) {
  return bound && bound(OpSizes<CallSizes>(context)) > Lowered(rule.limit);
}

// The size of the largest input, or one over the limit if an output may be large. Else 0.
int64_t LargestSize(Context* context, const Rule& rule, const std::optional<Oversized>& large) {
  const bool has_large_output = IsOver(context, rule, rule.output_bound);
  return std::max(SizeOf(large), has_large_output ? Lowered(rule.limit) + 1 : 0);
}

// Whether a plan or the guard has dealt with the call.
ABSL_ATTRIBUTE_NOINLINE bool Intercept(tf::Device* device, tf::OpKernel* kernel, Context* context,
                                       const Rule& rule, bool has_hazard) {
  if (IsEmptyButLong(context) && SetEmptyOutputs(device, kernel, context)) return true;
  if (IsEmpty(context, rule) && RanInstead(device, kernel, context, "empty", rule.when_empty)) {
    return true;
  }
  if (has_hazard && rule.detour && RanInstead(device, kernel, context, "detour", rule.detour)) {
    return true;
  }
  const std::optional<Oversized> large = FindLargeInput(context, Lowered(rule.limit));
  const int64_t largest = LargestSize(context, rule, large);
  if (!largest && !has_hazard && !IsOver(context, rule, rule.work_bound)) return false;
  if (DecideFor(context, largest, Stage::kFirstTry).route != Route::kPlan) {
    return !PassesGuard(context, large);
  }
  RunPlan(device, kernel, context, rule, large, /*was_stopped=*/false);
  return true;
}

ABSL_ATTRIBUTE_NOINLINE void RunPlanIfStopped(tf::Device* device, tf::OpKernel* kernel,
                                              Context* context) {
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (rule.plan && WasStopped(context)) {
    RunPlan(device, kernel, context, rule, std::nullopt, /*was_stopped=*/true);
  }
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
  if (!is_plain || has_hazard || IsOver(context, rule, rule.output_bound) ||
      IsOver(context, rule, rule.work_bound)) {
    if (Intercept(device, kernel, context, rule, has_hazard)) return;
  }
  TryStock(device, kernel, context);
}

ABSL_ATTRIBUTE_NOINLINE void RunAndLearn(tf::Device* device, tf::OpKernel* kernel,
                                         Context* context) {
  if (AnswersSelfTest()) return;
  LearnShapesOfInputs(*context);
  RunByRule(device, kernel, context, false);
  LearnPositions(context);
}

void RunAsync(tf::Device* device, tf::AsyncOpKernel* kernel, Context* context, const Rule& rule,
              tf::AsyncOpKernel::DoneCallback done) {
  if (Intercept(device, kernel, context, rule, HasHazard(context, rule))) {
    LearnPositions(context);
    return done();
  }
  if (!rule.plan) return StockComputeAsync(device, kernel, context, std::move(done));
  StockComputeAsync(device, kernel, context, [=, &rule, done = std::move(done)] {
    if (!WasStopped(context)) return done();
    // This may be the thread on which the plan's own pieces would have to be told of their end.
    tf::Env::Default()->SchedClosure([=, &rule] {
      RunPlan(device, kernel, context, rule, std::nullopt, /*was_stopped=*/true);
      done();
    });
  });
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
  if (AnswersSelfTest()) return;
  const Rule& rule = RuleOf(kernel->type_string_view());
  if (rule.passes) return StockComputeAsync(device, kernel, context, std::move(done));
  if (!rule.plan || !LargestSize(context, rule, FindLargeInput(context, Lowered(rule.limit)))) {
    return RunAsync(device, kernel, context, rule, std::move(done));
  }
  // A plan waits for its pieces. A broadcast's wait for other ops, which may need this thread.
  tf::Env::Default()->SchedClosure(
      [=, &rule, done = std::move(done)] { RunAsync(device, kernel, context, rule, done); });
}

absl::Status AdmitOutput(Context* context, const tf::TensorShape& shape,
                         tf::AllocatorAttributes attributes) {
  return AdmitAllocation(context, {"output", shape}, attributes);
}

absl::Status AdmitTemporary(Context* context, tf::DataType type, const tf::TensorShape& shape,
                            tf::AllocatorAttributes attributes) {
  const tf::OpKernel* kernel = context->params()->op_kernel;
  if (kernel && IsByteScratch(*kernel, type)) return absl::OkStatus();
  return AdmitAllocation(context, {"temporary", shape}, attributes);
}

}  // namespace tf_int64
