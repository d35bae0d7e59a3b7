// What the driver and the runtime say about the device: an A100 SXM.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>

#include "block_runner.h"
#include "launch.h"
#include "machine.h"

using namespace sim;

namespace {

constexpr char kName[] = "Simulated A100";

bool Exists(int device) { return device >= 0 && device < DeviceCount(); }

}  // namespace

int sim::DeviceAttribute(int attribute) {
#define ATTRIBUTE(name, value)     \
  case CU_DEVICE_ATTRIBUTE_##name: \
    return value
  switch (attribute) {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, kMaxBlockThreads);
    ATTRIBUTE(MAX_BLOCK_DIM_X, 1024);
    ATTRIBUTE(MAX_BLOCK_DIM_Y, 1024);
    ATTRIBUTE(MAX_BLOCK_DIM_Z, 64);
    ATTRIBUTE(MAX_GRID_DIM_X, 2147483647);
    ATTRIBUTE(MAX_GRID_DIM_Y, 65535);
    ATTRIBUTE(MAX_GRID_DIM_Z, 65535);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, kDefaultSharedBytes);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kMaxSharedBytes);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 164 << 10);
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK, 1 << 10);
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY, 64 << 10);
    ATTRIBUTE(WARP_SIZE, kWarpSize);
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536);
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536);
    ATTRIBUTE(MULTIPROCESSOR_COUNT, 108);
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, 2048);
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, 32);
    ATTRIBUTE(CLOCK_RATE, 1410000);
    ATTRIBUTE(MEMORY_CLOCK_RATE, 1593000);
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, 5120);
    ATTRIBUTE(L2_CACHE_SIZE, 40 << 20);
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, 8);
    ATTRIBUTE(UNIFIED_ADDRESSING, 1);
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1);
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED, 1);
    ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1);
    default:  // The rest are features that this device lacks.
      return 0;
  }
#undef ATTRIBUTE
}

SIM_API CUresult cuInit(unsigned) { return DeviceCount() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }

SIM_API CUresult cuDriverGetVersion(int* version) {
  *version = kDriverVersion;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuDeviceGetCount(int* count) {
  *count = DeviceCount();
  return CUDA_SUCCESS;
}

SIM_API CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return Exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

SIM_API CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "%s", kName);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  *value = DeviceAttribute(attribute);
  return Exists(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

SIM_API CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  std::snprintf(id, size, "0000:%02x:00.0", device + 1);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = settings().memory;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) {
  *can = 0;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuCtxEnablePeerAccess(CUcontext, unsigned) {
  return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

SIM_API cudaError_t cudaDriverGetVersion(int* version) {
  *version = kDriverVersion;
  return cudaSuccess;
}

SIM_API cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

SIM_API cudaError_t cudaGetDeviceCount(int* count) {
  *count = DeviceCount();
  return *count ? cudaSuccess : cudaErrorNoDevice;
}

SIM_API cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  *value = DeviceAttribute(attribute);
  return Exists(device) ? cudaSuccess : cudaErrorInvalidDevice;
}

SIM_API cudaError_t cudaGetDeviceProperties(cudaDeviceProp* p, int device) {
  *p = {};
  std::strcpy(p->name, kName);
  p->totalGlobalMem = settings().memory;
  for (int axis = 0; axis < 3; ++axis) {
    p->maxThreadsDim[axis] = DeviceAttribute(cudaDevAttrMaxBlockDimX + axis);
    p->maxGridSize[axis] = DeviceAttribute(cudaDevAttrMaxGridDimX + axis);
  }
  p->major = DeviceAttribute(cudaDevAttrComputeCapabilityMajor);
  p->warpSize = DeviceAttribute(cudaDevAttrWarpSize);
  p->regsPerBlock = DeviceAttribute(cudaDevAttrMaxRegistersPerBlock);
  p->maxThreadsPerBlock = DeviceAttribute(cudaDevAttrMaxThreadsPerBlock);
  p->multiProcessorCount = DeviceAttribute(cudaDevAttrMultiProcessorCount);
  p->maxThreadsPerMultiProcessor = DeviceAttribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  p->sharedMemPerBlock = DeviceAttribute(cudaDevAttrMaxSharedMemoryPerBlock);
  p->sharedMemPerBlockOptin = DeviceAttribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  p->sharedMemPerMultiprocessor = DeviceAttribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  p->clockRate = DeviceAttribute(cudaDevAttrClockRate);
  p->memoryClockRate = DeviceAttribute(cudaDevAttrMemoryClockRate);
  p->memoryBusWidth = DeviceAttribute(cudaDevAttrGlobalMemoryBusWidth);
  p->l2CacheSize = DeviceAttribute(cudaDevAttrL2CacheSize);
  return Exists(device) ? cudaSuccess : cudaErrorInvalidDevice;
}
