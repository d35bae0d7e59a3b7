// The driver API's contexts, modules and launches.
#include <cuda.h>

#include <vector>

#include "launch.h"
#include "machine.h"
#include "module.h"

using namespace sim;

namespace {

struct ErrorText {
  const char *name, *description;
};

ErrorText Describe(CUresult error) {
#define ERROR(code, description) \
  case code:                     \
    return { #code, description }
  switch (error) {
    ERROR(CUDA_SUCCESS, "no error");
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument");
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected");
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal");
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context");
    ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device");
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle");
    ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found");
    ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered");
    ERROR(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address");
    ERROR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch");
    ERROR(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure");
    ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported");
    default:
      return {"CUDA_ERROR_UNKNOWN", "unknown error"};
  }
#undef ERROR
}

thread_local std::vector<CUcontext> pushed_contexts;

}  // namespace

SIM_API CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = Describe(error).name;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuGetErrorString(CUresult error, const char** description) {
  *description = Describe(error).description;
  return CUDA_SUCCESS;
}

// ---- Contexts. Each device has only its primary one.

SIM_API CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = *active = 0;
  return CUDA_SUCCESS;
}

// The flags say how the host spends its time while it waits.
SIM_API CUresult cuDevicePrimaryCtxSetFlags(CUdevice, unsigned) { return CUDA_SUCCESS; }

SIM_API CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (device < 0 || device >= DeviceCount()) return CUDA_ERROR_INVALID_DEVICE;
  *context = PrimaryContext(device);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

SIM_API CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = CurrentContext();
  return CUDA_SUCCESS;
}

SIM_API CUresult cuCtxSetCurrent(CUcontext context) {
  CurrentContext() = context;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuCtxPushCurrent(CUcontext context) {
  pushed_contexts.push_back(CurrentContext());
  return cuCtxSetCurrent(context);
}

SIM_API CUresult cuCtxPopCurrent(CUcontext* context) {
  if (pushed_contexts.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  if (context) *context = CurrentContext();
  CurrentContext() = pushed_contexts.back();
  pushed_contexts.pop_back();
  return CUDA_SUCCESS;
}

SIM_API CUresult cuCtxGetDevice(CUdevice* device) {
  if (!CurrentContext()) return CUDA_ERROR_INVALID_CONTEXT;
  *device = CurrentContext()->device;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return CUDA_SUCCESS;
}

// ---- Modules and launches

SIM_API CUresult cuModuleLoadData(CUmodule* module, const void* data) {
  if (CUresult error = CheckStream(nullptr)) return error;
  const std::optional<std::string_view> image = ReadImage(data);
  if (!image) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  *module = new CUmod_st{std::string(*image), {}, CurrentContext(), LibraryAt(image->data())};
  (*module)->image = (*module)->owned;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuModuleLoadFatBinary(CUmodule* module, const void* data) {
  return cuModuleLoadData(module, data);
}

SIM_API CUresult cuModuleLoadDataEx(CUmodule* module, const void* data, unsigned, CUjit_option*,
                                    void**) {
  return cuModuleLoadData(module, data);
}

SIM_API CUresult cuModuleUnload(CUmodule module) {
  FinishContext(nullptr);
  auto lock = LockDevices();
  for (const auto& [name, region] : module->variables) Free(region.start);
  delete module;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  auto lock = LockDevices();
  *function = FindFunction(module, name);
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

SIM_API CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module,
                                   const char* name) {
  auto lock = LockDevices();
  const std::optional<Region> variable = FindVariable(module, name, module->context->device);
  if (!variable) return CUDA_ERROR_NOT_FOUND;
  if (address) *address = variable->start;
  if (size) *size = variable->size;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute,
                                    CUfunction function) {
  auto lock = LockDevices();
  if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) {
    *value = Registers(function);
  } else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) {
    *value = Compile(function).shared_bytes;
  } else if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) {
    *value = std::min(Compile(function).max_threads, ThreadsByRegisters(function));
  } else {
    Unsupported(Cat("cuFuncGetAttribute ", attribute));
  }
  return CUDA_SUCCESS;
}

SIM_API CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                                    int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return CUDA_SUCCESS;
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    Unsupported(Cat("cuFuncSetAttribute ", attribute));
  }
  if (static_cast<unsigned>(value) > kMaxSharedBytes) return CUDA_ERROR_INVALID_VALUE;
  auto lock = LockDevices();
  function->max_dynamic_shared = value;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return CUDA_SUCCESS; }

SIM_API CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                      CUfunction function,
                                                                      int threads, size_t shared,
                                                                      unsigned) {
  *blocks = Occupancy(function, threads, shared);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function,
                                                             int threads, size_t shared) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, 0);
}

SIM_API CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                unsigned block_z, unsigned shared, CUstream stream,
                                void** arguments, void** extra) {
  if (extra) Unsupported("cuLaunchKernel with packed arguments");
  return LaunchKernel(
      function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, stream, arguments});
}

SIM_API CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction function, void** arguments,
                                  void** extra) {
  if (c->numAttrs) Unsupported("cuLaunchKernelEx with launch attributes");
  return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                        c->blockDimZ, c->sharedMemBytes, c->hStream, arguments, extra);
}
