#include "kernels/queue.h"

#include <map>
#include <mutex>

#include "kernels/images.h"

namespace tf_int64 {
namespace {

using driver::Handle;

// The driver knows which images its card takes, so each is offered in turn.
Handle LoadModule(const std::string& name) {
  int result = 0;
  for (const Image* image = tf_int64_images; image->module; ++image) {
    Handle module;
    if (name != image->module) continue;
    if (!(result = driver::LoadModule.Try(&module, image->code))) return module;
  }
  driver::Check(result, "loading tf_int64's kernels, which need compute capability 6.0 or later");
  throw CudaError("tf_int64 has no module named " + name);
}

Handle FindKernel(const std::string& module_name, const std::string& kernel) {
  static auto* mutex = new std::mutex;
  static auto* modules = new std::map<std::pair<Handle, std::string>, Handle>;
  Handle context, function;
  driver::GetContext(&context);
  std::lock_guard lock(*mutex);
  Handle& module = (*modules)[{context, module_name}];
  if (!module) module = LoadModule(module_name);
  driver::GetFunction(&function, module, ("tf_int64_" + kernel).c_str());
  return function;
}

}  // namespace

void Queue::Launch(const char* module, const std::string& kernel, int64_t blocks, void* arguments,
                   int shared_bytes) {
  if (!Admits(false)) return;
  driver::LaunchKernel(FindKernel(module, kernel), /*grid*/ blocks, 1, 1,
                       /*block*/ device::kBlockThreads, 1, 1, shared_bytes, stream_, &arguments,
                       nullptr);
}

void Queue::CopyBytes(char* to, const char* from, int64_t bytes) {
  if (bytes && Admits(false)) driver::CopyAsync(to, from, bytes, stream_);
}

void Queue::FillBytes(char* to, unsigned char value, int64_t bytes) {
  if (bytes && Admits(false)) driver::FillAsync(to, value, bytes, stream_);
}

void Queue::Wait() {
  if (Admits(false)) driver::SynchronizeStream(stream_);
}

void Queue::Upload(char* to, const void* from, int64_t bytes) {
  if (!bytes || !Admits(false)) return;
  driver::UploadAsync(to, from, bytes, stream_);
  Wait();
}

void Queue::Download(void* to, const char* from, int64_t bytes) {
  if (!bytes || !Admits(true)) return;
  driver::DownloadAsync(to, from, bytes, stream_);
  Wait();
}

std::string TypeName(Type type) {
  constexpr const char* kNames[] = {"f16", "bf16", "f32", "f64", "c64", "c128", "s8",   "s16",
                                    "s32", "s64",  "u8",  "u16", "u32", "u64",  "bool", "opaque"};
  return kNames[static_cast<int>(type)];
}

std::string VectorName(Type type, int count) {
  return TypeName(type) + "x" + std::to_string(count);
}

}  // namespace tf_int64
