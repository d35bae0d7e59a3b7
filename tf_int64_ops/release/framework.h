// What differs between releases of TensorFlow's framework. `TF_INT64_RELEASE` is 214 for 2.14.
#pragma once

#include <memory>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/protobuf/config.pb.h"
#include "xla/stream_executor/stream.h"
#include "xla/stream_executor/stream_executor.h"

#if TF_INT64_RELEASE < 218
#include "xla/stream_executor/gpu/gpu_activation.h"
#elif TF_INT64_RELEASE < 219
#include "xla/stream_executor/gpu/scoped_activate_context.h"
#endif
#if TF_INT64_RELEASE < 217
#include "xla/stream_executor/stream_executor_internal.h"
#endif

namespace tf_int64::release {

using stream_executor::Stream;

// Whether `allocate_output` and `allocate_temp` are virtual.
constexpr bool kAllocatesVirtually = TF_INT64_RELEASE >= 220;

// Whether the op's stock kernel lacks the 64-bit launch on which its rule's `PassIf` relies.
inline bool LaunchesIn32Bits(std::string_view op) {
  return TF_INT64_RELEASE < 222 && (op == "GatherV2" || op == "GatherNd" ||
                                    op == "ResourceGather" || op == "UnsortedSegmentSum");
}

// An address and a size on the card.
#if __has_include("xla/stream_executor/device_address.h")
using DeviceMemory = stream_executor::DeviceAddressBase;
#define TF_INT64_DEVICE_MEMORY "17DeviceAddressBase"
#else
using DeviceMemory = stream_executor::DeviceMemoryBase;
#define TF_INT64_DEVICE_MEMORY "16DeviceMemoryBase"
#endif

// Makes the stream's CUDA context this thread's, for as long as the result lives.
inline auto Activate(Stream* stream) {
#if TF_INT64_RELEASE < 218
  return std::make_unique<stream_executor::gpu::ScopedActivateExecutorContext>(stream->parent());
#elif TF_INT64_RELEASE < 219
  return std::make_unique<stream_executor::gpu::ScopedActivateContext>(stream->parent());
#else
  return stream->parent()->Activate();
#endif
}

// CUDA's handle.
inline void* HandleOf(Stream* stream) {
#if TF_INT64_RELEASE < 215
  return stream->implementation()->GpuStreamHack();
#else
  return stream->platform_specific_handle().stream;
#endif
}

inline absl::Status FillWithZeros(Stream* stream, DeviceMemory memory) {
#if TF_INT64_RELEASE < 217
  stream->ThenMemZero(&memory, memory.size());
  return absl::OkStatus();  // The next wait for the stream reports a failure.
#else
  return stream->MemZero(&memory, memory.size());
#endif
}

// Whether the session has every collective use NCCL. An older kernel can't see its session.
inline bool SessionUsesNccl([[maybe_unused]] const tensorflow::OpKernelContext& context) {
#if TF_INT64_RELEASE < 217
  return false;
#else
  return context.session_config() && context.session_config()->experimental().collective_nccl();
#endif
}

// The virtual function that copies from one place on the card to another. Its last parameter is
// the number of bytes.
struct DeviceCopy {
#if TF_INT64_RELEASE < 218
#if TF_INT64_RELEASE < 217
  using Owner = stream_executor::internal::StreamExecutorInterface;
#else
  using Owner = stream_executor::StreamExecutor;
#endif
  static constexpr bool (Owner::*kMember)(Stream*, DeviceMemory*, const DeviceMemory&,
                                          uint64_t) = &Owner::MemcpyDeviceToDevice;
  static constexpr char kVtable[] = "_ZTVN15stream_executor3gpu11GpuExecutorE";
  static constexpr char kFunction[] =
      "_ZN15stream_executor3gpu11GpuExecutor20MemcpyDeviceToDeviceEPNS_6StreamEPNS_"
      "16DeviceMemoryBaseERKS4_m";
  static bool Success() { return true; }
  static void CopyNothing(Owner& owner) { (owner.*kMember)(nullptr, nullptr, DeviceMemory(), 0); }
#else
#if TF_INT64_RELEASE < 219
#define TF_INT64_STREAM "N15stream_executor3gpu9GpuStream"
#else
#define TF_INT64_STREAM "N15stream_executor3gpu10CudaStream"
#endif
  using Owner = Stream;
  static constexpr absl::Status (Owner::*kMember)(DeviceMemory*, const DeviceMemory&,
                                                  uint64_t) = &Owner::Memcpy;
  static constexpr char kVtable[] = "_ZTV" TF_INT64_STREAM "E";
  static constexpr char kFunction[] =
      "_Z" TF_INT64_STREAM "6MemcpyEPNS_" TF_INT64_DEVICE_MEMORY "ERKS2_m";
  static absl::Status Success() { return absl::OkStatus(); }
  static void CopyNothing(Owner& owner) {
    (owner.*kMember)(nullptr, DeviceMemory(), 0).IgnoreError();
  }
#endif
};

}  // namespace tf_int64::release
