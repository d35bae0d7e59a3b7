#include "runtime/hook/allocations.h"

#include <cstring>
#include <typeinfo>

#include "release/framework.h"
#include "runtime/call/piece.h"
#include "runtime/counts/count_hooks.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/hook/self_test.h"
#include "runtime/settings.h"

namespace tf_int64 {
namespace {

using Context = tf::OpKernelContext;

ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool IsOrdinary(const tf::TensorShape& shape) {
  return ABSL_PREDICT_TRUE(shape.num_elements() <= Lowered(kHalfLimit) && !Piece::AnyIsRunning());
}

// Before a graph first runs, two passes compute on the host what depends only on constants, and
// drop each result that is too large to keep. The gradient of a mean is such a tensor. After an
// error, either pass leaves the op in the graph.
bool IsFoldingConstants(const Context* context, tf::AllocatorAttributes attributes) {
  // Grappler's runs a kernel without an executor. The other has a device whose class is private.
  if (!context->runner() && !context->function_library()) return attributes.on_host();
  const tf::DeviceBase* device = context->device();
  return std::strstr(typeid(*device).name(), "SingleThreadedCpuDevice");
}

ABSL_ATTRIBUTE_NOINLINE absl::Status AllocateOtherOutput(Context* context, int index,
                                                         const tf::TensorShape& shape,
                                                         tf::Tensor** out,
                                                         tf::AllocatorAttributes attributes) {
  if (AnswersSelfTest()) return absl::CancelledError();
  if (Piece* piece = Piece::Of(context)) {
    return piece->AllocateOutput(index, shape, out, attributes);
  }
  if (shape.num_elements() > Lowered(kHalfLimit)) {
    LearnShapeOf(shape);
    if (shape.num_elements() > kHalfLimit && IsFoldingConstants(context, attributes)) {
      return absl::CancelledError(
          "This is harmless: tf_int64 stopped the folding of a large constant on the host. The "
          "graph computes it when it runs.");
    }
    TF_RETURN_IF_ERROR(AdmitOutput(context, shape, attributes));
  }
  return context->Context::allocate_output(index, shape, out, attributes);
}

ABSL_ATTRIBUTE_NOINLINE absl::Status AllocateOtherTemp(Context* context, tf::DataType type,
                                                       const tf::TensorShape& shape,
                                                       tf::Tensor* out,
                                                       tf::AllocatorAttributes attributes,
                                                       const tf::AllocationAttributes& allocation) {
  if (AnswersSelfTest()) return absl::CancelledError();
  if (const Piece* piece = Piece::Of(context)) {
    TF_RETURN_IF_ERROR(piece->AdmitTemporary(type, shape));
  } else if (shape.num_elements() > Lowered(kHalfLimit)) {
    TF_RETURN_IF_ERROR(AdmitTemporary(context, type, shape, attributes));
  }
  return context->Context::allocate_temp(type, shape, out, attributes, allocation);
}

// The functions that every small op runs are marked hot, which puts them on one page.
ABSL_ATTRIBUTE_HOT absl::Status AllocateOutput(Context* context, int index,
                                               const tf::TensorShape& shape, tf::Tensor** out,
                                               tf::AllocatorAttributes attributes) {
  if (!IsOrdinary(shape)) return AllocateOtherOutput(context, index, shape, out, attributes);
  return context->Context::allocate_output(index, shape, out, attributes);
}

ABSL_ATTRIBUTE_HOT absl::Status AllocateTemp(Context* context, tf::DataType type,
                                             const tf::TensorShape& shape, tf::Tensor* out,
                                             tf::AllocatorAttributes attributes,
                                             const tf::AllocationAttributes& allocation) {
  if (!IsOrdinary(shape)) {
    return AllocateOtherTemp(context, type, shape, out, attributes, allocation);
  }
  return context->Context::allocate_temp(type, shape, out, attributes, allocation);
}

// Kernels call other overloads, which end in the hooked ones. The self-test does as they do, so it
// fails on a build of TensorFlow that has inlined a hooked one.
void AskForOutput(Context& context) {
  tf::Tensor* unused = nullptr;
  context.allocate_output(0, {kSelfTestSize}, &unused).IgnoreError();
}

void AskForTemp(Context& context) {
  tf::Tensor unused;
  const tf::AllocatorAttributes attributes;
  context.forward_input_or_allocate_temp({}, tf::DT_FLOAT, {kSelfTestSize}, attributes, &unused)
      .IgnoreError();
}

template <class... Parameters>
void AddSlotsOf(const char* function, absl::Status (Context::*member)(Parameters...),
                absl::Status (*hook)(Context*, Parameters...), void (*call)(Context&),
                std::vector<Slot>& slots) {
  void* const untyped = reinterpret_cast<void*>(hook);
  const std::vector<Slot> found =
      release::kAllocatesVirtually ? std::vector{FindSlotAt("_ZTVN10tensorflow15OpKernelContextE",
                                                            function, IndexOf(member), untyped)}
                                   : FindImports(function, untyped);
  for (const Slot& slot : found) slots.emplace_back(slot).call = call;
}

}  // namespace

std::vector<Slot> AllocationSlots() {
  std::vector<Slot> slots;
  AddSlotsOf<int, const tf::TensorShape&, tf::Tensor**, tf::AllocatorAttributes>(
      "_ZN10tensorflow15OpKernelContext15allocate_outputEiRKNS_11TensorShapeEPPNS_6TensorEN3tsl"
      "19AllocatorAttributesE",
      &Context::allocate_output, AllocateOutput, AskForOutput, slots);
  AddSlotsOf<tf::DataType, const tf::TensorShape&, tf::Tensor*, tf::AllocatorAttributes,
             const tf::AllocationAttributes&>(
      "_ZN10tensorflow15OpKernelContext13allocate_tempENS_8DataTypeERKNS_11TensorShapeEPNS_"
      "6TensorEN3tsl19AllocatorAttributesERKNS7_20AllocationAttributesE",
      &Context::allocate_temp, AllocateTemp, AskForTemp, slots);
  return slots;
}

}  // namespace tf_int64
