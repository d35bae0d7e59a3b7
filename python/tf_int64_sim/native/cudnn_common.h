// What the parts of the cuDNN model share.
#pragma once

#include <cudnn.h>

#include <functional>
#include <optional>

#include "images.h"
#include "recording.h"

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

// A copy of a descriptor, which may be null, for a call that runs after its caller has changed it.
template <class T>
class Kept {
 public:
  explicit Kept(const T* descriptor) {
    if (descriptor) copy_ = *descriptor;
  }
  operator T*() const { return copy_ ? &*copy_ : nullptr; }
  T* operator->() const { return *this; }

 private:
  mutable std::optional<T> copy_;
};
#define SIM_KEEP(descriptor) descriptor = sim::Kept(descriptor)

Format DnnFormat(int64_t data_type);
cudnnDataType_t DnnType(Format format);
// A result is stored as alpha * itself + beta * what was there. The factors are in host memory:
// doubles for a tensor of doubles, and else floats.
struct Blend {
  Blend(const void* alpha_at, const void* beta_at, const cudnnTensorStruct* tensor);
  double alpha, beta;
};
void Require(bool condition, Refusal::Kind kind, const char* otherwise);
// Throws unless the caller's scratch space, of `bytes`, has the `needed` bytes in device memory.
void RequireScratch(const void* data, size_t bytes, size_t needed, const char* what);

// Turns a Refusal from `body` into a status.
cudnnStatus_t DnnStatus(const char* name, const std::function<void()>& body);
// The same for a call that computes: it holds the devices' lock, and is logged. `body` may run
// later, so it holds copies of what it needs.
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
