#include "machine.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <set>

namespace sim {
namespace {

std::string Setting(const std::string& name) {
  const char* value = std::getenv(("_TF_INT64_SIM_" + name).c_str());
  if (!value) Unsupported("loading the simulator other than through `tf-int64 sim`");
  return value;
}

std::atomic<CUresult> sticky_error{CUDA_SUCCESS};
uint64_t call_number;

}  // namespace

const Settings& settings() {
  static const auto* all = new Settings{std::stoi(Setting("GPUS")),
                                        std::stoul(Setting("MEMORY")),
                                        std::stoul(Setting("CUDNN_WORKSPACE")),
                                        Setting("POISON") == "1",
                                        Setting("REVERSE") == "1",
                                        Setting("DEFER") == "1",
                                        Setting("REGISTERS") == "1",
                                        Setting("CUDNN_TAKES_LARGE") == "1",
                                        Setting("KERNELS") == "skip",
                                        Setting("KERNELS") == "count",
                                        std::stod(Setting("LOCKSTEP_AFTER")),
                                        Setting("CACHE"),
                                        Setting("PYTHON"),
                                        Setting("BLAS"),
                                        Setting("LOG"),
                                        Setting("RECORD"),
                                        Setting("GAUGES"),
                                        std::stol(Setting("OVERDRAFT")),
                                        std::stoul(Setting("DISK")),
                                        std::stoul(Setting("DISK_LIMIT"))};
  return *all;
}

void Report(const std::string& message) {
  std::fprintf(stderr, "tf-int64 sim: %s\n", message.c_str());
}

void Unsupported(const std::string& what) {
  Report("unsupported: " + what);
  _exit(86);
}

void Log(const std::string& line) {
  static FILE* const file =
      settings().log.empty() ? nullptr : std::fopen(settings().log.c_str(), "ae");
  if (!file) return;
  std::fprintf(file, "%s\n", line.c_str());
  std::fflush(file);
}

int DeviceCount() {
  static const int count = [] {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (!visible) return settings().devices;
    // As in CUDA, the list ends at its first entry that names no device.
    std::set<int> named;
    std::istringstream list(visible);
    for (int index; list >> index && index >= 0 && index < settings().devices; list.ignore()) {
      named.insert(index);
    }
    return static_cast<int>(named.size());
  }();
  return count;
}

CUcontext PrimaryContext(int device) {
  static auto contexts = [] {
    std::array<CUctx_st, kMaxDevices> all;
    for (int i = 0; i < kMaxDevices; ++i) all[i].device = i;
    return all;
  }();
  return &contexts.at(device);
}

CUcontext& CurrentContext() {
  static thread_local CUcontext current;
  return current;
}

bool IsNullStream(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult CheckStream(CUstream stream) {
  if (!CurrentContext()) return Refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  if (!IsNullStream(stream) && stream->context != CurrentContext()) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another context");
  }
  return StickyError();
}

CUresult StickyError() { return sticky_error; }
void SetStickyError(CUresult error) { sticky_error = error; }

std::unique_lock<std::mutex> LockDevices() {
  static auto* mutex = new std::mutex;
  std::unique_lock lock(*mutex);
  ++call_number;
  return lock;
}

uint64_t CallNumber() { return call_number; }

double& ClockMilliseconds() {
  static thread_local double now;
  return now;
}

}  // namespace sim
