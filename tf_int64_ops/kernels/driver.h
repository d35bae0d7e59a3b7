// The few CUDA driver calls that we make. The driver is opened at run time, so that building
// needs no CUDA toolkit and importing needs no GPU.
#pragma once

#include <cstddef>
#include <optional>

namespace tf_int64::driver {

using Handle = void*;

void* FindCall(const char* name);
// Throws a CudaError, or OutOfMemory, unless `result` is success.
void Check(int result, const char* name);

// One entry point, found at its first use.
template <class... Arguments>
struct Call {
  const char* name;

  int Try(Arguments... arguments) const {
    void* found = __atomic_load_n(&address, __ATOMIC_RELAXED);
    if (!found) __atomic_store_n(&address, found = FindCall(name), __ATOMIC_RELAXED);
    return reinterpret_cast<int (*)(Arguments...)>(found)(arguments...);
  }
  void operator()(Arguments... arguments) const { Check(Try(arguments...), name); }

  mutable void* address = nullptr;
};

inline const Call<unsigned> Init{"cuInit"};
inline const Call<int, const char**> GetErrorString{"cuGetErrorString"};
inline const Call<Handle*, int> RetainContext{"cuDevicePrimaryCtxRetain"};
inline const Call<Handle*> GetContext{"cuCtxGetCurrent"};
inline const Call<Handle> PushContext{"cuCtxPushCurrent_v2"};
inline const Call<Handle*> PopContext{"cuCtxPopCurrent_v2"};
inline const Call<> SynchronizeContext{"cuCtxSynchronize"};
inline const Call<Handle*, unsigned> CreateStream{"cuStreamCreate"};
inline const Call<Handle> SynchronizeStream{"cuStreamSynchronize"};
inline const Call<void*, int, const char*> GetPointerAttribute{"cuPointerGetAttribute"};
inline const Call<char**, size_t> Allocate{"cuMemAlloc_v2"};
inline const Call<char*> Free{"cuMemFree_v2"};
inline const Call<char*, const char*, size_t, Handle> CopyAsync{"cuMemcpyDtoDAsync_v2"};
inline const Call<char*, const void*, size_t, Handle> UploadAsync{"cuMemcpyHtoDAsync_v2"};
inline const Call<void*, const char*, size_t, Handle> DownloadAsync{"cuMemcpyDtoHAsync_v2"};
inline const Call<char*, unsigned char, size_t, Handle> FillAsync{"cuMemsetD8Async"};
inline const Call<Handle*, const void*> LoadModule{"cuModuleLoadData"};
inline const Call<Handle*, Handle, const char*> GetFunction{"cuModuleGetFunction"};
inline const Call<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  Handle, void**, void**>
    LaunchKernel{"cuLaunchKernel"};

// CUDA's ordinal of the card that holds `address`, or none if that is not a card's memory.
std::optional<int> CardOf(const char* address);

}  // namespace tf_int64::driver
