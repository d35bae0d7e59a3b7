// The two places at which a compiled function is corrected.
//
// TensorFlow first lowers each op to XLA's instructions, and some lowerings hold a size in an int.
// What is lost there can't be seen in the finished program, so `lowerings/` catches it op by op.
// XLA's own kernels index in 64 bits, but its libraries and some of its counts do not. `passes/`
// therefore goes over the program before the GPU compiler does, when all of its shapes are known.
#include "runtime/hook/self_test.h"
#include "runtime/runtime.h"
#include "xla/lowerings/lower.h"
#include "xla/passes/passes.h"
#include "xla/service/compiler.h"

namespace tf_int64 {
namespace {

using Module = std::unique_ptr<xla::HloModule>;
using Options = xla::Compiler::CompileOptions;
using Executor = stream_executor::StreamExecutor;
using RunPassesMember = absl::StatusOr<Module> (xla::Compiler::*)(Module, Executor*,
                                                                  const Options&);

absl::StatusOr<Module> (*stock_run_passes)(xla::Compiler*, Module, Executor*, const Options&);

void (*stock_lower)(tf::Device*, tf::OpKernel*, tf::OpKernelContext*);

void HookedLower(tf::Device* device, tf::OpKernel* kernel, tf::OpKernelContext* context) {
  if (AnswersSelfTest()) return;
  LowerOp(device, context, [&] { stock_lower(device, kernel, context); });
}

absl::StatusOr<Module> HookedRunPasses(xla::Compiler* compiler, Module module, Executor* executor,
                                       const Options& options) {
  if (AnswersSelfTest()) return module;
  TF_RETURN_IF_ERROR(passes::RunBeforeXla(*module));
  TF_ASSIGN_OR_RETURN(module, stock_run_passes(compiler, std::move(module), executor, options));
  TF_RETURN_IF_ERROR(passes::RunAfterXla(*module));
  return module;
}

std::vector<Slot> XlaSlots() {
  const Slot lowering = FindSlot<tf::Device>(
      "_ZTVN10tensorflow20XlaCompilationDeviceE",
      "_ZN10tensorflow20XlaCompilationDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
      &tf::Device::Compute, HookedLower, [](tf::Device& device, tf::OpKernelContext& context) {
        device.Compute(context.params()->op_kernel, &context);
      });
  const Slot compiling = FindSlot<xla::Compiler, RunPassesMember>(
      "_ZTVN3xla3gpu13NVPTXCompilerE",
      "_ZN3xla3gpu11GpuCompiler12RunHloPassesESt10unique_ptrINS_9HloModuleESt14default_deleteIS3_EE"
      "PN15stream_executor14StreamExecutorERKNS_8Compiler14CompileOptionsE",
      &xla::Compiler::RunHloPasses, HookedRunPasses,
      [](xla::Compiler& compiler, tf::OpKernelContext&) {
        compiler.RunHloPasses(nullptr, nullptr, Options()).IgnoreError();
      });
  stock_lower = reinterpret_cast<decltype(stock_lower)>(lowering.stock);
  stock_run_passes = reinterpret_cast<decltype(stock_run_passes)>(compiling.stock);
  return {lowering, compiling};
}

}  // namespace

void InstallHook() { InstallSlots(XlaSlots); }

}  // namespace tf_int64
