// The simulated node: its settings, its contexts and streams, and how it reports trouble.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <sstream>
#include <string>

#define SIM_API extern "C" __attribute__((visibility("default")))

struct CUctx_st {
  int device;
};

struct CUstream_st {
  CUcontext context;
  bool blocks;                // Whether it takes turns with the null stream.
  CUgraph capture = nullptr;  // The graph that its work goes into, in place of being run.
};

namespace sim {

constexpr int kMaxDevices = 16;
constexpr int kDriverVersion = 12080;

// What `launcher.py` passes in the environment.
struct Settings {
  int devices;
  uint64_t memory, cudnn_workspace;
  bool poison, reverse, defers, counts_registers, cudnn_takes_large, skips_kernels, counts;
  double lockstep_after;
  std::string cache, python, blas, log, record;
  // The fields of an `Allowance` in `allowance.py`.
  std::string gauges;
  int64_t overdraft;
  uint64_t disk, disk_limit;
};
const Settings& settings();

template <class... Parts>
std::string Cat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Ends the process with status 86: going on would mean succeeding by doing nothing.
[[noreturn]] void Unsupported(const std::string& what);

// Says on stderr why a call fails, and returns its status.
void Report(const std::string& message);
template <class Status, class... Parts>
Status Refuse(Status status, const Parts&... reason) {
  Report(Cat("refused: ", reason...));
  return status;
}

// Adds a line to the list of launches, if one is kept.
void Log(const std::string& line);

// The devices that CUDA_VISIBLE_DEVICES leaves, and the value of a CUdevice_attribute.
int DeviceCount();
int DeviceAttribute(int attribute);

CUcontext PrimaryContext(int device);
CUcontext& CurrentContext();
bool IsNullStream(CUstream stream);
// Whether work may be put on this stream: the context is current and no kernel has faulted.
CUresult CheckStream(CUstream stream);
// After a fault every call fails, as on a device.
CUresult StickyError();
void SetStickyError(CUresult error);

// Held while work runs: there is one kernel or copy at a time.
std::unique_lock<std::mutex> LockDevices();
// Counts the holders of that lock, from 1.
uint64_t CallNumber();

// Events measure a made-up clock, which each thread's work advances. Autotuners then choose alike
// in every run.
double& ClockMilliseconds();

}  // namespace sim
