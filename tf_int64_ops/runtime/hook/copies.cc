#include "runtime/hook/copies.h"

#include "xla/stream_executor/stream.h"

namespace tf_int64 {
namespace {

using stream_executor::Stream;
#if __has_include("xla/stream_executor/device_address.h")
using Memory = stream_executor::DeviceAddressBase;
constexpr char kCopy[] =
    "_ZN15stream_executor3gpu10CudaStream6MemcpyEPNS_17DeviceAddressBaseERKS2_m";
#else
using Memory = stream_executor::DeviceMemoryBase;
constexpr char kCopy[] =
    "_ZN15stream_executor3gpu10CudaStream6MemcpyEPNS_16DeviceMemoryBaseERKS2_m";
#endif
using CopyMember = absl::Status (Stream::*)(Memory*, const Memory&, uint64_t);

absl::Status (*stock_copy)(Stream*, Memory*, const Memory&, uint64_t);

absl::Status CopyUnlessEmpty(Stream* stream, Memory* to, const Memory& from, uint64_t bytes) {
  return bytes ? stock_copy(stream, to, from, bytes) : absl::OkStatus();
}

}  // namespace

Slot DeviceCopySlot() {
  const Slot slot = FindSlot<CopyMember>("_ZTVN15stream_executor3gpu10CudaStreamE", kCopy,
                                         &Stream::Memcpy, CopyUnlessEmpty);
  stock_copy = reinterpret_cast<decltype(stock_copy)>(slot.stock);
  return slot;
}

}  // namespace tf_int64
