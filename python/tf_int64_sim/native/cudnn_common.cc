// cuDNN's handle, its errors, and the descriptors of its legacy API.
#include "cudnn_common.h"

#include <cstdio>

#include "graph.h"
#include "machine.h"

namespace sim {
namespace {

thread_local std::string last_reason;

}  // namespace

Format DnnFormat(int64_t data_type) {
  if (data_type == CUDNN_DATA_HALF) return Format::kF16;
  if (data_type == CUDNN_DATA_BFLOAT16) return Format::kBf16;
  if (data_type == CUDNN_DATA_FLOAT) return Format::kF32;
  if (data_type == CUDNN_DATA_DOUBLE) return Format::kF64;
  Unsupported(Cat("the cuDNN data type ", data_type));
}

cudnnDataType_t DnnType(Format format) {
  for (auto type : {CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_DOUBLE}) {
    if (DnnFormat(type) == format) return type;
  }
  return CUDNN_DATA_FLOAT;
}

Blend::Blend(const void* alpha_at, const void* beta_at, const cudnnTensorStruct* tensor) {
  const auto read = [&](const void* at) -> double {
    if (tensor->layout.format == Format::kF64) return *static_cast<const double*>(at);
    return *static_cast<const float*>(at);
  };
  alpha = read(alpha_at);
  beta = read(beta_at);
}

void Require(bool condition, Refusal::Kind kind, const char* otherwise) {
  if (!condition) throw Refusal{kind, otherwise};
}

void RequireScratch(const void* data, size_t bytes, size_t needed, const char* what) {
  if (bytes < needed) throw Refusal{Refusal::kBadParameter, Cat(what, " is too short")};
  RequireMapped(data, Format::kF16, needed / 2, what);
}

cudnnStatus_t DnnStatus(const char* name, const std::function<void()>& body) {
  try {
    body();
    return CUDNN_STATUS_SUCCESS;
  } catch (const Refusal& refusal) {
    constexpr cudnnStatus_t kStatus[] = {CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_NOT_SUPPORTED,
                                         CUDNN_STATUS_EXECUTION_FAILED};
    last_reason = refusal.reason;
    return Refuse(kStatus[refusal.kind], name, ": ", refusal.reason);
  }
}

cudnnStatus_t RunDnnCall(const char* name, cudnnHandle_t handle,
                         const std::function<void()>& body) {
  if (CheckStream(handle->stream)) return CUDNN_STATUS_EXECUTION_FAILED;
  RequireNoCapture(handle->stream, name);
  if (IsDeferring()) {
    Enqueue(handle->stream, [=](CUstream stream) {
      cudnnContext later{stream};
      return RunDnnCall(name, &later, body) ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
    });
    return CUDNN_STATUS_SUCCESS;
  }
  auto lock = LockDevices();
  Log(name);
  if (settings().skips_kernels || settings().counts) return CUDNN_STATUS_SUCCESS;
  return DnnStatus(name, body);
}

cudnnStatus_t RunDnnCall(const char* name, cudnnHandle_t handle, const std::function<void()>& check,
                         const std::function<void()>& body) {
  if (const cudnnStatus_t refusal = DnnStatus(name, check)) return refusal;
  return RunDnnCall(name, handle, body);
}

}  // namespace sim

using namespace sim;

SIM_API size_t cudnnGetVersion() { return CUDNN_VERSION; }

SIM_API cudnnStatus_t cudnnGetProperty(libraryPropertyType property, int* value) {
  *value = property == MAJOR_VERSION   ? CUDNN_MAJOR
           : property == MINOR_VERSION ? CUDNN_MINOR
                                       : CUDNN_PATCHLEVEL;
  return CUDNN_STATUS_SUCCESS;
}

// These check that cuDNN's libraries are of one version. Here they are one library.
#if CUDNN_MAJOR >= 9
SIM_API cudnnStatus_t cudnnGraphVersionCheck() { return CUDNN_STATUS_SUCCESS; }
SIM_API cudnnStatus_t cudnnOpsVersionCheck() { return CUDNN_STATUS_SUCCESS; }
#else
SIM_API cudnnStatus_t cudnnOpsInferVersionCheck() { return CUDNN_STATUS_SUCCESS; }
SIM_API cudnnStatus_t cudnnOpsTrainVersionCheck() { return CUDNN_STATUS_SUCCESS; }
SIM_API cudnnStatus_t cudnnCnnInferVersionCheck() { return CUDNN_STATUS_SUCCESS; }
SIM_API cudnnStatus_t cudnnCnnTrainVersionCheck() { return CUDNN_STATUS_SUCCESS; }
SIM_API cudnnStatus_t cudnnAdvInferVersionCheck() { return CUDNN_STATUS_SUCCESS; }
SIM_API cudnnStatus_t cudnnAdvTrainVersionCheck() { return CUDNN_STATUS_SUCCESS; }
#endif

SIM_API const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_SUCCESS         ? "CUDNN_STATUS_SUCCESS"
         : status == CUDNN_STATUS_BAD_PARAM     ? "CUDNN_STATUS_BAD_PARAM"
         : status == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED"
                                                : "CUDNN_STATUS_EXECUTION_FAILED";
}

SIM_API void cudnnGetLastErrorString(char* message, size_t size) {
  std::snprintf(message, size, "%s", last_reason.c_str());
  last_reason.clear();
}

SIM_API cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

SIM_API cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

SIM_DESCRIPTOR(Tensor)
SIM_DESCRIPTOR(Activation)

SIM_API cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor,
                                                 cudnnDataType_t type, int rank, const int dims[],
                                                 const int strides[]) {
  return DnnStatus(__func__, [&] {
    const Images layout(DnnFormat(type), {dims, dims + rank}, {strides, strides + rank});
    double elements = 1;
    for (int i = 0; i < rank; ++i) elements *= dims[i];
    Require(elements <= INT32_MAX, Refusal::kNotSupported, "more than 2^31 - 1 elements");
    tensor->layout = layout;
  });
}

SIM_API cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                                   cudnnActivationMode_t mode,
                                                   cudnnNanPropagation_t, double) {
  activation->mode = mode;
  return CUDNN_STATUS_SUCCESS;
}
