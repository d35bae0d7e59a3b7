// What the parts of the cuDNN model share.
#pragma once

#include <cudnn.h>

#include <functional>

#include "images.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

struct cudnnTensorStruct {
  sim::Images layout;
};

struct cudnnActivationStruct {
  cudnnActivationMode_t mode;
};

namespace sim {

// The most blocks along the y or z axis of a grid, where cuDNN's kernels put samples and channels.
constexpr int64_t kMaxGridSide = 65535;

Format DnnFormat(int64_t data_type);
// A scale factor in host memory: a double for a tensor of doubles, and else a float.
double DnnScale(const void* scale, const Images& tensor);
void Require(bool condition, Refusal::Kind kind, const char* otherwise);
// Throws unless the caller's scratch space, of `bytes`, has the `needed` bytes in device memory.
void RequireScratch(const void* data, size_t bytes, size_t needed, const char* what);

// Turns a Refusal from `body` into a status.
cudnnStatus_t DnnStatus(const char* name, const std::function<void()>& body);
// The same for a call that computes: it holds the devices' lock, and is logged.
cudnnStatus_t RunDnnCall(const char* name, cudnnHandle_t handle, const std::function<void()>& body);
// `check` is what cuDNN tests on the host. It comes first, whatever the state of the device.
cudnnStatus_t RunDnnCall(const char* name, cudnnHandle_t handle, const std::function<void()>& check,
                         const std::function<void()>& body);

}  // namespace sim

#define SIM_DESCRIPTOR(Kind)                                                        \
  SIM_API cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Struct** made) { \
    *made = new cudnn##Kind##Struct{};                                              \
    return CUDNN_STATUS_SUCCESS;                                                    \
  }                                                                                 \
  SIM_API cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Struct* made) { \
    delete made;                                                                    \
    return CUDNN_STATUS_SUCCESS;                                                    \
  }
