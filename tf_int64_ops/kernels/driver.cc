#include "kernels/driver.h"

#include <dlfcn.h>

#include <string>

#include "kernels/tensor.h"

namespace tf_int64::driver {

void* FindCall(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) throw CudaError("there is no CUDA driver (libcuda.so.1) on this machine");
  void* address = dlsym(library, name);
  if (!address) throw CudaError(std::string("the CUDA driver is too old: it lacks ") + name);
  return address;
}

void Check(int result, const char* name) {
  constexpr int kSuccess = 0, kOutOfMemory = 2;
  if (result == kSuccess) return;
  const char* description = nullptr;
  GetErrorString.Try(result, &description);
  const std::string message = std::string(name) + ": " + (description ? description : "failed");
  if (result == kOutOfMemory) throw OutOfMemory(message);
  throw CudaError(message);
}

std::optional<int> CardOf(const char* address) {
  constexpr int kMemoryTypeAttribute = 2, kOrdinalAttribute = 9;
  constexpr int kUnknownAddress = 1;
  constexpr unsigned kHostMemory = 1;
  Init(0);
  unsigned memory_type = 0;
  const int result = GetPointerAttribute.Try(&memory_type, kMemoryTypeAttribute, address);
  if (result == kUnknownAddress) return std::nullopt;
  Check(result, GetPointerAttribute.name);
  if (memory_type == kHostMemory) return std::nullopt;
  int card = 0;
  GetPointerAttribute(&card, kOrdinalAttribute, address);
  return card;
}

}  // namespace tf_int64::driver
