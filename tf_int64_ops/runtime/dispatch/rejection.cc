#include "runtime/dispatch/rejection.h"

#include "runtime/call/device_with_allocator.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

// Such a kernel needs no memory to do harm.
bool WritesToAnInput(const tf::OpKernel& kernel) {
  const auto is_state = [](tf::DataType type) {
    return type == tf::DT_RESOURCE || tf::IsRefType(type);
  };
  return absl::c_any_of(kernel.input_types(), is_state) ||
         RuleOf(kernel.type_string_view()).writes_to_input;
}

}  // namespace

absl::Status AsStockRejects(tf::Device* device, tf::OpKernelContext* context,
                            const absl::Status& ours) {
  if (WritesToAnInput(context->op_kernel())) return ours;
  // A second reference keeps the kernel from taking an input's memory for its output.
  std::vector<tf::Tensor> held;
  for (const tf::TensorValue& input : context->params()->inputs) held.push_back(*input.tensor);
  DeviceWithAllocator starved(device, NoMemory::Get());
  tf::OpKernelContext::Params params = *context->params();
  params.eigen_gpu_device = nullptr;  // The copy would delete the original's.
  params.device = &starved;
  params.forward_from_array = nullptr;
  params.track_allocations = false;
  tf::OpKernelContext trial(&params);
  StockCompute(device, params.op_kernel, &trial);

  const absl::Status& stock = trial.status();
  if (!absl::IsInvalidArgument(stock) && !absl::IsFailedPrecondition(stock) &&
      !absl::IsUnimplemented(stock)) {
    return ours;
  }
  return {stock.code(), absl::StrCat(stock.message(), "\n", ours.message())};
}

}  // namespace tf_int64
