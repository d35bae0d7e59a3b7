// The driver API's stream-ordered allocator. A pool keeps nothing for reuse: a free takes effect
// when its stream reaches it, so any later use faults.
#include <cuda.h>

#include <array>

#include "graph.h"
#include "machine.h"
#include "memory.h"
#include "streams.h"

using namespace sim;

struct CUmemPoolHandle_st {
  int device;
  uint64_t release_threshold;
};

SIM_API CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  static std::array<CUmemPoolHandle_st, kMaxDevices> pools;
  if (device < 0 || device >= DeviceCount()) return CUDA_ERROR_INVALID_DEVICE;
  pools[device].device = device;
  *pool = &pools[device];
  return CUDA_SUCCESS;
}

// The attributes that can be set say when memory is reused or given back, and change nothing here.
SIM_API CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                       void* value) {
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    pool->release_threshold = *static_cast<uint64_t*>(value);
  }
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                       void* value) {
  if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    Unsupported(Cat("cuMemPoolGetAttribute ", attribute));
  }
  // The later ones count what is in use.
  *static_cast<uint64_t*>(value) = attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
                                       ? pool->release_threshold
                                       : settings().memory - FreeMemory(pool->device);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool,
                                         CUstream stream) {
  RequireNoCapture(stream, __func__);
  const auto allocate = [&] {
    auto lock = LockDevices();
    return *address = size ? Allocate(pool->device, size) : 0;
  };
  if (allocate() || !size) return StickyError();
  // A device's pool would have reused what this stream is about to free.
  if (CUresult error = Finish(stream)) return error;
  return allocate() ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

SIM_API CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  RequireNoCapture(stream, __func__);
  return Enqueue(stream, [address](CUstream) { return cuMemFree(address); });
}
