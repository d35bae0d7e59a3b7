// Everything here depends on the ABI of the build of TensorFlow that the library was compiled for.
#include "runtime/hook/hook.h"

#include <mutex>
#include <stdexcept>
#include <vector>

#include "runtime/counts/count_hooks.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/hook/allocations.h"
#include "runtime/hook/copies.h"
#include "runtime/hook/self_test.h"
#include "runtime/hook/zeros.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;

decltype(&StockCompute) stock_compute;
decltype(&StockComputeAsync) stock_compute_async;
absl::Status (*stock_make_constant)(tf::Device*, const tf::TensorProto&, tf::AllocatorAttributes,
                                    tf::Tensor*);
std::vector<Slot>& slots = *new std::vector<Slot>;

absl::Status MakeConstant(tf::Device* device, const tf::TensorProto& constant,
                          tf::AllocatorAttributes attributes, tf::Tensor* made) {
  if (AnswersSelfTest()) return absl::OkStatus();
  if (!attributes.on_host() && IsLargeZeros(constant)) return MakeZeros(device, constant, made);
  return stock_make_constant(device, constant, attributes, made);
}

std::vector<Slot> DeviceSlots() {
  constexpr char kDevice[] = "_ZTVN10tensorflow9GPUDeviceE";
  const Slot compute = FindSlot<tf::Device>(
      kDevice, "_ZN10tensorflow13BaseGPUDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
      &tf::Device::Compute, Dispatch, [](tf::Device& device, Context& context) {
        device.Compute(context.params()->op_kernel, &context);
      });
  const Slot compute_async = FindSlot<tf::Device>(
      kDevice,
      "_ZN10tensorflow13BaseGPUDevice12ComputeAsyncEPNS_13AsyncOpKernelEPNS_15OpKernelContextE"
      "St8functionIFvvEE",
      &tf::Device::ComputeAsync, DispatchAsync, [](tf::Device& device, Context& context) {
        // The hook answers before it looks at the kernel, so any will do.
        auto* kernel = reinterpret_cast<tf::AsyncOpKernel*>(context.params()->op_kernel);
        device.ComputeAsync(kernel, &context, {});
      });
  const Slot make_constant = FindSlot<tf::Device>(
      kDevice,
      "_ZN10tensorflow13BaseGPUDevice19MakeTensorFromProtoERKNS_11TensorProtoEN3tsl"
      "19AllocatorAttributesEPNS_6TensorE",
      &tf::Device::MakeTensorFromProto, MakeConstant, [](tf::Device& device, Context&) {
        device.MakeTensorFromProto({}, {}, nullptr).IgnoreError();
      });
  // These are set before another thread can arrive at the hook.
  stock_compute = reinterpret_cast<decltype(stock_compute)>(compute.stock);
  stock_compute_async = reinterpret_cast<decltype(stock_compute_async)>(compute_async.stock);
  stock_make_constant = reinterpret_cast<decltype(stock_make_constant)>(make_constant.stock);
  return {compute, compute_async, make_constant, DeviceCopySlot()};
}

void WriteAndTestSlots() {
  for (const Slot& slot : slots) {
    if (!Write(slot.address, slot.hook)) {
      throw std::runtime_error("this system does not let a process change its own vtables");
    }
  }
  for (const Slot& slot : slots) {
    if (!PassesSelfTest(slot)) {
      throw std::runtime_error("the hook on " + slot.name + " failed its self-test");
    }
  }
}

void Install(const std::vector<Slot>& more_slots) {
  slots.clear();
  for (const auto& some : {DeviceSlots(), AllocationSlots(), CountingKernelSlots(), more_slots}) {
    slots.insert(slots.end(), some.begin(), some.end());
  }
  try {
    WriteAndTestSlots();
  } catch (const std::runtime_error&) {
    SetHooked(false);
    throw;
  }
  WatchShapeFunctions();
}

}  // namespace

void StockCompute(tf::Device* device, tf::OpKernel* kernel, Context* context) {
  stock_compute(device, kernel, context);
}

void StockComputeAsync(tf::Device* device, tf::AsyncOpKernel* kernel, Context* context,
                       tf::AsyncOpKernel::DoneCallback done) {
  stock_compute_async(device, kernel, context, std::move(done));
}

void SetHooked(bool hooked) {
  for (const Slot& slot : slots) Write(slot.address, hooked ? slot.hook : slot.stock);
}

std::vector<std::pair<std::string, bool>> SelfTest() {
  std::vector<std::pair<std::string, bool>> results;
  for (const Slot& slot : slots) results.emplace_back(slot.name, PassesSelfTest(slot));
  return results;
}

void InstallSlots(std::vector<Slot> (*more_slots)()) {
  static auto* mutex = new std::mutex;
  static bool installed = false;
  std::lock_guard lock(*mutex);
  if (!installed) Install(more_slots());
  installed = true;
}

}  // namespace tf_int64
