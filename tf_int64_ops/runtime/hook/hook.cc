// Everything here depends on the ABI of the TensorFlow release that the library was built for.
#include "runtime/hook/hook.h"

#include <mutex>
#include <stdexcept>
#include <vector>

#include "runtime/counts/count_hooks.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/hook/copies.h"
#include "runtime/hook/slots.h"
#include "runtime/hook/zeros.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;
using AllocateOutputMember = absl::Status (Context::*)(int, const tf::TensorShape&, tf::Tensor**,
                                                       tf::AllocatorAttributes);
using AllocateTempMember = absl::Status (Context::*)(tf::DataType, const tf::TensorShape&,
                                                     tf::Tensor*, tf::AllocatorAttributes,
                                                     const tf::AllocationAttributes&);

decltype(&StockCompute) stock_compute;
decltype(&StockComputeAsync) stock_compute_async;
absl::Status (*stock_make_constant)(tf::Device*, const tf::TensorProto&, tf::AllocatorAttributes,
                                    tf::Tensor*);
thread_local const Context* self_test;
std::vector<Slot>& slots = *new std::vector<Slot>;

bool MayBeLarge(const tf::TensorShape& shape) {
  return ABSL_PREDICT_FALSE(shape.num_elements() > Lowered(kHalfLimit));
}

ABSL_ATTRIBUTE_NOINLINE absl::Status AllocateLargeOutput(Context* context, int index,
                                                         const tf::TensorShape& shape,
                                                         tf::Tensor** out,
                                                         tf::AllocatorAttributes attributes) {
  LearnShapeOf(shape);
  TF_RETURN_IF_ERROR(AdmitOutput(context, shape, attributes));
  return context->Context::allocate_output(index, shape, out, attributes);
}

ABSL_ATTRIBUTE_NOINLINE absl::Status AllocateLargeTemp(Context* context, tf::DataType type,
                                                       const tf::TensorShape& shape,
                                                       tf::Tensor* out,
                                                       tf::AllocatorAttributes attributes,
                                                       const tf::AllocationAttributes& allocation) {
  if (context == self_test) return absl::CancelledError();
  TF_RETURN_IF_ERROR(AdmitTemporary(context, type, shape, attributes));
  return context->Context::allocate_temp(type, shape, out, attributes, allocation);
}

// The functions that every small op runs are marked hot, which puts them on one page.
ABSL_ATTRIBUTE_HOT absl::Status AllocateOutput(Context* context, int index,
                                               const tf::TensorShape& shape, tf::Tensor** out,
                                               tf::AllocatorAttributes attributes) {
  if (MayBeLarge(shape)) return AllocateLargeOutput(context, index, shape, out, attributes);
  return context->Context::allocate_output(index, shape, out, attributes);
}

ABSL_ATTRIBUTE_HOT absl::Status AllocateTemp(Context* context, tf::DataType type,
                                             const tf::TensorShape& shape, tf::Tensor* out,
                                             tf::AllocatorAttributes attributes,
                                             const tf::AllocationAttributes& allocation) {
  if (MayBeLarge(shape)) {
    return AllocateLargeTemp(context, type, shape, out, attributes, allocation);
  }
  return context->Context::allocate_temp(type, shape, out, attributes, allocation);
}

absl::Status MakeConstant(tf::Device* device, const tf::TensorProto& constant,
                          tf::AllocatorAttributes attributes, tf::Tensor* made) {
  if (!attributes.on_host() && IsLargeZeros(constant)) return MakeZeros(device, constant, made);
  return stock_make_constant(device, constant, attributes, made);
}

// Whether the overload that kernels call, inside TensorFlow, arrives at the hook.
bool PassesSelfTest() {
  tf::DeviceBase device(tf::Env::Default());
  Context::Params params;
  params.device = &device;
  Context context(&params, 0);
  tf::Tensor unused;
  self_test = &context;
  const absl::Status status = context.allocate_temp(tf::DT_FLOAT, {int64_t{1} << 40}, &unused);
  self_test = nullptr;
  return absl::IsCancelled(status);
}

void Install(const std::vector<Slot>& more_slots) {
  constexpr char kDevice[] = "_ZTVN10tensorflow9GPUDeviceE";
  constexpr char kContext[] = "_ZTVN10tensorflow15OpKernelContextE";
  slots = {
      FindSlot(kDevice,
               "_ZN10tensorflow13BaseGPUDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE",
               &tf::Device::Compute, Dispatch),
      FindSlot(kDevice,
               "_ZN10tensorflow13BaseGPUDevice12ComputeAsyncEPNS_13AsyncOpKernelEPNS_"
               "15OpKernelContextESt8functionIFvvEE",
               &tf::Device::ComputeAsync, DispatchAsync),
      FindSlot(kDevice,
               "_ZN10tensorflow13BaseGPUDevice19MakeTensorFromProtoERKNS_11TensorProtoEN3tsl"
               "19AllocatorAttributesEPNS_6TensorE",
               &tf::Device::MakeTensorFromProto, MakeConstant),
      FindSlot<AllocateOutputMember>(kContext,
                                     "_ZN10tensorflow15OpKernelContext15allocate_outputEiRKNS_"
                                     "11TensorShapeEPPNS_6TensorEN3tsl19AllocatorAttributesE",
                                     &Context::allocate_output, AllocateOutput),
      FindSlot<AllocateTempMember>(
          kContext,
          "_ZN10tensorflow15OpKernelContext13allocate_tempENS_8DataTypeERKNS_11TensorShapeEPNS_"
          "6TensorEN3tsl19AllocatorAttributesERKNS7_20AllocationAttributesE",
          &Context::allocate_temp, AllocateTemp),
      DeviceCopySlot()};
  absl::c_copy(CountingKernelSlots(), std::back_inserter(slots));
  absl::c_copy(more_slots, std::back_inserter(slots));
  // These are set before another thread can arrive at the hook.
  stock_compute = reinterpret_cast<decltype(stock_compute)>(slots[0].stock);
  stock_compute_async = reinterpret_cast<decltype(stock_compute_async)>(slots[1].stock);
  stock_make_constant = reinterpret_cast<decltype(stock_make_constant)>(slots[2].stock);
  bool written = true;
  for (const Slot& slot : slots) written = written && Write(slot.address, slot.hook);
  if (written && PassesSelfTest()) return WatchShapeFunctions();
  for (const Slot& slot : slots) Write(slot.address, slot.stock);
  throw std::runtime_error(written ? "the hook failed its self-test"
                                   : "this system does not let a process change its own vtables");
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

void InstallHook(std::vector<Slot> (*more_slots)()) {
  static auto* mutex = new std::mutex;
  static bool installed = false;
  std::lock_guard lock(*mutex);
  if (!installed) Install(more_slots());
  installed = true;
}

}  // namespace tf_int64
