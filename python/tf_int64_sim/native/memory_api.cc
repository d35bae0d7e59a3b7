// The driver API's allocations, copies and fills.
#include <cuda.h>

#include "graph.h"
#include "machine.h"
#include "memory.h"

using namespace sim;

namespace {

// What cuMemCreate hands out: an amount of one device's memory that has no address yet.
struct Physical {
  int device;
  uint64_t size;
};

constexpr uint32_t kEveryByte = 0x01010101;

// Host memory that is not pinned is read, or written, before the call returns.
CUresult CopyOn(CUstream stream, uint64_t to, Side to_side, uint64_t from, Side from_side,
                size_t size) {
  const bool defers = IsDeferring() && !IsCapturing(stream);
  std::shared_ptr<std::string> staged;
  if (defers && from_side == Side::kAny && !FindRegion(from)) {
    staged = std::make_shared<std::string>(Pointer<char>(from), size);
  }
  const CUresult error = Submit(stream, CU_GRAPH_NODE_TYPE_MEMCPY, [=](CUstream) {
    return CheckedCopy(to, to_side, staged ? Address(staged->data()) : from, from_side, size);
  });
  return !error && defers && !FindRegion(to) ? Finish(stream) : error;
}

CUresult FillOn(CUstream stream, uint64_t to, uint32_t pattern, size_t size) {
  return Submit(stream, CU_GRAPH_NODE_TYPE_MEMSET,
                [=](CUstream) { return CheckedFill(to, pattern, size); });
}

CUresult AndWait(CUresult error) { return error ? error : Finish(CU_STREAM_LEGACY); }

}  // namespace

SIM_API CUresult cuMemGetInfo(size_t* free, size_t* total) {
  if (CUresult error = CheckStream(nullptr)) return error;
  *free = FreeMemory(CurrentContext()->device);
  *total = settings().memory;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  if (CUresult error = CheckStream(nullptr)) return error;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  auto lock = LockDevices();
  *address = Allocate(CurrentContext()->device, size);
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

SIM_API CUresult cuMemFree(CUdeviceptr address) {
  if (address) FinishContext(nullptr);
  auto lock = LockDevices();
  return !address || Free(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

SIM_API CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned) {
  *pointer = size ? Pointer(Allocate(kHost, size)) : nullptr;
  return *pointer || !size ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

SIM_API CUresult cuMemFreeHost(void* pointer) { return cuMemFree(Address(pointer)); }

SIM_API CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute,
                                       CUdeviceptr address) {
  const std::optional<Region> region = FindRegion(address);
  if (!region) return CUDA_ERROR_INVALID_VALUE;
  const int device = std::max(region->owner, 0);
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) {
    *static_cast<CUcontext*>(value) = PrimaryContext(device);
  } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
    *static_cast<int*>(value) = device;
  } else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
    *static_cast<int*>(value) = region->owner == kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  } else if (attribute == CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES) {
    *static_cast<int*>(value) = CU_MEM_HANDLE_TYPE_NONE;
  } else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
    *static_cast<unsigned*>(value) = 0;
  } else {
    Unsupported(Cat("cuPointerGetAttribute ", attribute));
  }
  return CUDA_SUCCESS;
}

// ---- Virtual memory

SIM_API CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*,
                                               CUmemAllocationGranularity_flags) {
  *granularity = kGranule;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr,
                                     unsigned long long) {
  *address = Reserve(size);
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

SIM_API CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  Unreserve(address, size);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                             const CUmemAllocationProp* properties, unsigned long long) {
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return CUDA_ERROR_NOT_SUPPORTED;
  auto lock = LockDevices();
  if (!Charge(properties->location.id, size)) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = Address(new Physical{properties->location.id, size});
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const auto* physical = Pointer<Physical>(handle);
  Refund(physical->device, physical->size);
  delete physical;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                          CUmemGenericAllocationHandle handle, unsigned long long) {
  const auto* physical = Pointer<Physical>(handle);
  if (offset || size > physical->size) return CUDA_ERROR_INVALID_VALUE;
  auto lock = LockDevices();
  Map({address, size, physical->device});
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  FinishContext(nullptr);
  auto lock = LockDevices();
  Unmap(address, size);
  return CUDA_SUCCESS;
}

// A mapping is open to its own device from the start, and there is no peer access.
SIM_API CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access,
                                size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (!IsMapped(access[i].location.id, address, size)) return CUDA_ERROR_INVALID_DEVICE;
  }
  return CUDA_SUCCESS;
}

// ---- Copies and fills. Those without a stream are on the null stream.

SIM_API CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return CopyOn(stream, to, Side::kAny, from, Side::kAny, size);
}

SIM_API CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return CopyOn(stream, to, Side::kDevice, Address(from), Side::kAny, size);
}

SIM_API CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return CopyOn(stream, Address(to), Side::kAny, from, Side::kDevice, size);
}

SIM_API CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return CopyOn(stream, to, Side::kDevice, from, Side::kDevice, size);
}

SIM_API CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext,
                                   size_t size, CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, size, stream);
}

SIM_API CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                                 CUstream stream) {
  return FillOn(stream, to, value * kEveryByte, count);
}

SIM_API CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  if (to % 4) return Refuse(CUDA_ERROR_INVALID_VALUE, "a misaligned 32-bit fill");
  return FillOn(stream, to, value, 4 * count);
}

SIM_API CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return AndWait(cuMemcpyHtoDAsync(to, from, size, nullptr));
}

SIM_API CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return AndWait(cuMemcpyDtoHAsync(to, from, size, nullptr));
}

// The host does not wait for these three.

SIM_API CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return cuMemcpyDtoDAsync(to, from, size, nullptr);
}

SIM_API CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return cuMemsetD8Async(to, value, count, nullptr);
}

SIM_API CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return cuMemsetD32Async(to, value, count, nullptr);
}
