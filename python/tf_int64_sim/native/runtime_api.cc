// The runtime API, on top of the driver's. The two number their errors alike.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <map>
#include <utility>
#include <vector>

#include "launch.h"
#include "machine.h"
#include "module.h"

using namespace sim;

namespace {

// The device function or variable that a host address stands for.
struct Symbol {
  CUmodule module;
  const char* name;
};
std::map<const void*, Symbol>& symbols() {
  static auto* all = new std::map<const void*, Symbol>;
  return *all;
}

struct CallConfiguration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
};
thread_local std::vector<CallConfiguration> configurations;
thread_local cudaError_t last_error;

cudaError_t Record(int error) {
  if (error) last_error = static_cast<cudaError_t>(error);
  return static_cast<cudaError_t>(error);
}

// The runtime makes device 0 current for a thread that has chosen none.
int EnsureContext() {
  if (!CurrentContext()) CurrentContext() = PrimaryContext(0);
  return CurrentContext()->device;
}

CUfunction FunctionOf(const void* host) {
  auto lock = LockDevices();
  const auto found = symbols().find(host);
  return found == symbols().end() ? nullptr
                                  : FindFunction(found->second.module, found->second.name);
}

void Register(void** module, const void* host, const char* name) {
  auto lock = LockDevices();
  symbols()[host] = {reinterpret_cast<CUmodule>(module), name};
}

}  // namespace

// ---- What compilers call

SIM_API void** __cudaRegisterFatBinary(void* wrapper) {
  const std::string_view image = ReadImage(wrapper).value();
  return reinterpret_cast<void**>(new CUmod_st{{}, image, nullptr, LibraryAt(image.data())});
}

// Registration is complete as it goes, and a module of the runtime lives as long as the process.
SIM_API void __cudaRegisterFatBinaryEnd(void**) {}
SIM_API void __cudaUnregisterFatBinary(void**) {}

SIM_API void __cudaRegisterFunction(void** module, const char* host, char*, const char* name, int,
                                    void*, void*, void*, void*, int*) {
  Register(module, host, name);
}

SIM_API void __cudaRegisterVar(void** module, char* host, char*, const char* name, int, size_t, int,
                               int) {
  Register(module, host, name);
}

SIM_API unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                             cudaStream_t stream) {
  configurations.push_back({grid, block, shared, stream});
  return 0;
}

SIM_API cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                               cudaStream_t* stream) {
  const CallConfiguration top = configurations.back();
  configurations.pop_back();
  *grid = top.grid;
  *block = top.block;
  *shared = top.shared;
  *stream = top.stream;
  return cudaSuccess;
}

// ---- Errors and devices

SIM_API cudaError_t cudaPeekAtLastError() {
  return StickyError() ? Record(StickyError()) : last_error;
}

SIM_API cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

SIM_API const char* cudaGetErrorName(cudaError_t error) {
  const char* name = "cudaErrorInvalidConfiguration";
  if (error != cudaErrorInvalidConfiguration) cuGetErrorName(static_cast<CUresult>(error), &name);
  return name;
}

SIM_API const char* cudaGetErrorString(cudaError_t error) {
  const char* text = "invalid configuration argument";
  if (error != cudaErrorInvalidConfiguration) cuGetErrorString(static_cast<CUresult>(error), &text);
  return text;
}

SIM_API cudaError_t cudaGetDevice(int* device) {
  *device = CurrentContext() ? CurrentContext()->device : 0;
  return cudaSuccess;
}

SIM_API cudaError_t cudaSetDevice(int device) {
  return Record(cuDevicePrimaryCtxRetain(&CurrentContext(), device));
}

// A bank size is a hint, which no device since Maxwell heeds.
SIM_API cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }

SIM_API cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return Record(cuCtxGetStreamPriorityRange(least, greatest));
}

// ---- Kernels

SIM_API cudaError_t cudaLaunchKernel(const void* host, dim3 grid, dim3 block, void** arguments,
                                     size_t shared, cudaStream_t stream) {
  EnsureContext();
  const CUfunction function = FunctionOf(host);
  if (!function) return Record(cudaErrorInvalidDeviceFunction);
  const CUresult error = cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                        shared, stream, arguments, nullptr);
  return error == CUDA_ERROR_INVALID_VALUE ? Record(cudaErrorInvalidConfiguration) : Record(error);
}

SIM_API cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* host) {
  *function = FunctionOf(host);
  return Record(*function ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

SIM_API cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* host) {
  const CUfunction function = FunctionOf(host);
  if (!function) return Record(cudaErrorInvalidDeviceFunction);
  *attributes = {};
  cuFuncGetAttribute(&attributes->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                     function);
  cuFuncGetAttribute(&attributes->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  // CUB's host code must choose the tuning that its PTX was compiled with.
  attributes->ptxVersion = attributes->binaryVersion = PtxArchitecture(function->module);
  return cudaSuccess;
}

SIM_API cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* host, int threads, size_t shared, unsigned) {
  const CUfunction function = FunctionOf(host);
  if (!function) return Record(cudaErrorInvalidDeviceFunction);
  *blocks = Occupancy(function, threads, shared);
  return cudaSuccess;
}

SIM_API cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* host,
                                                                  int threads, size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, host, threads, shared, 0);
}

// ---- Memory, streams and events

SIM_API cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                                    cudaStream_t stream) {
  return Record(cuMemcpyAsync(Address(to), Address(from), size, stream));
}

SIM_API cudaError_t cudaMemcpyToSymbol(const void* host, const void* from, size_t size,
                                       size_t offset, cudaMemcpyKind) {
  auto lock = LockDevices();
  const auto symbol = symbols().find(host);
  if (symbol == symbols().end()) return Record(cudaErrorInvalidSymbol);
  const auto variable = FindVariable(symbol->second.module, symbol->second.name, EnsureContext());
  if (!variable) return Record(cudaErrorInvalidSymbol);
  lock.unlock();
  return Record(cuMemcpyHtoD(variable->start + offset, from, size));
}

SIM_API cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return Record(cuMemsetD8Async(Address(to), value, size, stream));
}

SIM_API cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  EnsureContext();
  return Record(cuMemGetInfo(free, total));
}

// Freeing null is the usual way to start the runtime.
SIM_API cudaError_t cudaFree(void* pointer) {
  EnsureContext();
  return Record(cuMemFree(Address(pointer)));
}

SIM_API cudaError_t cudaStreamQuery(cudaStream_t stream) { return Record(cuStreamQuery(stream)); }

SIM_API cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return Record(cuStreamSynchronize(stream));
}

SIM_API cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = IsCapturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

SIM_API cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                                cudaStreamCaptureStatus* status,
                                                unsigned long long* id, cudaGraph_t* graph,
                                                const cudaGraphNode_t** last_nodes, size_t* count) {
  if (last_nodes || count) RequireNoCapture(stream, "asking for the last nodes");
  if (id && IsCapturing(stream)) *id = Address(stream->capture);
  if (graph && IsCapturing(stream)) *graph = stream->capture;
  return cudaStreamIsCapturing(stream, status);
}

#if CUDA_VERSION < 12000
SIM_API cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                             unsigned long long* id) {
  return cudaStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}
#endif

SIM_API cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return Record(cuEventCreate(event, flags));
}

SIM_API cudaError_t cudaEventCreate(cudaEvent_t* event) { return Record(cuEventCreate(event, 0)); }
SIM_API cudaError_t cudaEventDestroy(cudaEvent_t event) { return Record(cuEventDestroy(event)); }

SIM_API cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Record(cuEventRecord(event, stream));
}

SIM_API cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return Record(cuEventSynchronize(event));
}

SIM_API cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                          void* argument, unsigned) {
  callback(stream, static_cast<cudaError_t>(Finish(stream)), argument);
  return cudaSuccess;
}

// ---- Graphs, which XLA makes through this API only with CUDA 11

#if CUDA_VERSION < 12000
SIM_API cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return Record(cuStreamBeginCapture(stream, static_cast<CUstreamCaptureMode>(mode)));
}

SIM_API cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return Record(cuStreamEndCapture(stream, graph));
}

SIM_API cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, cudaGraphNode_t*,
                                         char*, size_t) {
  return Record(cuGraphInstantiateWithFlags(made, graph, 0));
}

SIM_API cudaError_t cudaGraphExecUpdate(cudaGraphExec_t graph, cudaGraph_t newer,
                                        cudaGraphNode_t* at_fault,
                                        cudaGraphExecUpdateResult* result) {
  const bool is_updated = UpdateGraph(graph, newer);
  *at_fault = nullptr;
  *result = is_updated ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged;
  return Record(is_updated ? cudaSuccess : cudaErrorGraphExecUpdateFailure);
}

SIM_API cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  EnsureContext();
  return Record(cuGraphLaunch(graph, stream));
}

SIM_API cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return Record(cuGraphDestroy(graph)); }

SIM_API cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  return Record(cuGraphExecDestroy(graph));
}
#endif
