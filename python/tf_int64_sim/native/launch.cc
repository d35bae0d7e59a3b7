#include "launch.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>

#include "block_runner.h"
#include "cores.h"
#include "counting.h"
#include "machine.h"
#include "module.h"
#include "recording.h"

namespace sim {
namespace {

using Clock = std::chrono::steady_clock;

// Device-side copies of a launch's arguments.
constexpr uint64_t kParameterBytes = 32 << 10;
// A kernel that has run this long on one core gets the others too.
constexpr auto kWorthThreads = std::chrono::microseconds(300);
// The quick translation is about this much slower than the optimized one, which takes about half a
// second to compile.
constexpr int kQuickSlowdown = 4;
constexpr double kSecondsWorthOptimizing = 0.15;

uint64_t Volume(const std::array<unsigned, 3>& extents) {
  return uint64_t{extents[0]} * extents[1] * extents[2];
}

std::string Describe(CUfunction function, const Launch& launch) {
  const auto &g = launch.grid, &b = launch.block;
  return Cat(function->name, " grid (", g[0], ",", g[1], ",", g[2], ") block (", b[0], ",", b[1],
             ",", b[2], ")");
}

std::map<std::string, uint64_t>& LaunchesByLibrary() {
  static auto* counts = new std::map<std::string, uint64_t>;
  return *counts;
}

void Count(CUfunction function, const Launch& launch) {
  const std::string& library = function->module->library;
  ++LaunchesByLibrary()[library];
  if (settings().log.empty()) return;
  const std::string origin =
      library.empty() ? "run-time code" : library.substr(library.rfind('/') + 1);
  const std::string registers =
      settings().counts_registers ? Cat(" with ", Registers(function), " registers") : "";
  Log(Cat(Describe(function, launch), registers, " from ", origin));
}

std::vector<std::string> ArgumentsOf(CUfunction function, const Launch& launch) {
  std::vector<std::string> values;
  for (const Parameter* parameter = Compile(function).parameters; parameter->size; ++parameter) {
    values.emplace_back(static_cast<char*>(launch.arguments[values.size()]), parameter->size);
  }
  return values;
}

void RecordLaunch(CUfunction function, const Launch& launch) {
  std::vector<std::string> arguments = ArgumentsOf(function, launch);
  for (std::string& value : arguments) value = Hexadecimal(value.data(), value.size());
  RecordStep("launch", {{"kernel", function->name},
                        {"image", SaveImage(function->module)},
                        {"library", function->module->library},
                        {"grid", launch.grid},
                        {"block", launch.block},
                        {"shared", launch.dynamic_shared},
                        {"arguments", arguments}});
}

bool FitsDevice(const Launch& launch) {
  for (int axis = 0; axis < 3; ++axis) {
    const unsigned grid = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    const unsigned block = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
    if (launch.grid[axis] == 0 || launch.grid[axis] > grid) return false;
    if (launch.block[axis] == 0 || launch.block[axis] > block) return false;
  }
  return Volume(launch.block) <= kMaxBlockThreads;
}

uint64_t CopyArguments(const KernelInfo& kernel, void** arguments) {
  static const uint64_t buffer = Allocate(kHost, kParameterBytes);
  for (const Parameter* parameter = kernel.parameters; parameter->size; ++parameter) {
    std::memcpy(Pointer(buffer + parameter->offset), *arguments++, parameter->size);
  }
  return buffer;
}

CUresult ReportFault(const BlockFault& fault, const std::string& where) {
  if (fault.kind == kUnknownCall) {
    Unsupported(Cat("a call of ", Pointer<char>(fault.address), " in ", where));
  }
  const auto [error, what] = fault.kind == kTrap ? std::pair(CUDA_ERROR_LAUNCH_FAILED, "trap")
                             : fault.kind == kMisaligned
                                 ? std::pair(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address")
                             : fault.kind == kIllegalShared
                                 ? std::pair(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal shared address")
                                 : std::pair(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address");
  Report(Cat("fault: ", what, " at ", Pointer(fault.address), " in ", where));
  SetStickyError(error);
  return error;
}

// The fastest translation that pays for its compilation, by the time that the kernel has taken and
// is set to take. Times are as the optimized translation would have them.
const KernelInfo& ChooseTranslation(CUfunction function, const Block& shape,
                                    Clock::duration expected) {
  const KernelInfo& quick = *function->info;
  const double seconds = std::chrono::duration<double>(function->spent + expected).count();
  const bool may_lockstep = !(quick.cooperative || quick.atomic || quick.polls || shape.reverse);
  if (may_lockstep && (function->lockstep || seconds >= settings().lockstep_after)) {
    return CompileLockstep(function);
  }
  if (function->optimized || seconds >= kSecondsWorthOptimizing) return CompileOptimized(function);
  return quick;
}

std::optional<BlockFault> RunGrid(CUfunction function, const Block& shape, uint64_t blocks) {
  const KernelInfo* kernel = &ChooseTranslation(function, shape, {});
  // Atomics are plain updates here, and sums made with them come out alike in every run. A block
  // that polls needs the earlier ones to have run, so those kernels are never reversed.
  const bool one_core = kernel->atomic || kernel->polls;
  const bool backwards = shape.reverse && !kernel->polls;
  const uint64_t batch = std::clamp<uint64_t>(blocks / (512 * Cores()), 1, 256);
  std::atomic<uint64_t> next{0};
  std::mutex mutex;
  std::optional<BlockFault> first_fault;

  const auto run_while = [&](int core, auto keep_going) {
    BlockRunner runner(*kernel, shape, core);
    for (uint64_t at; keep_going() && (at = next.fetch_add(batch)) < blocks;) {
      for (const uint64_t end = std::min(at + batch, blocks); at < end; ++at) {
        if (auto fault = runner.Run(backwards ? blocks - 1 - at : at)) {
          std::lock_guard lock(mutex);
          next = blocks;
          if (!first_fault) first_fault = fault;
          return;
        }
      }
    }
  };
  const auto timed = [&](auto run) {
    const auto start = Clock::now();
    run(start);
    const Clock::duration taken =
        (Clock::now() - start) / (kernel == function->info ? kQuickSlowdown : 1);
    function->spent += taken;
    return taken;
  };
  const Clock::duration first = timed([&](Clock::time_point start) {
    run_while(0, [&] { return next == 0 || Clock::now() < start + kWorthThreads; });
  });
  if (next < blocks) {
    kernel = &ChooseTranslation(function, shape, first / next.load() * (blocks - next));
    timed([&](Clock::time_point) {
      RunOnCores(one_core ? 1 : Cores(), [&](int core) { run_while(core, [] { return true; }); });
    });
  }
  return first_fault;
}

}  // namespace

CUresult LaunchKernel(CUfunction function, const Launch& launch) {
  if (CUresult error = CheckStream(launch.stream)) return error;
  if (function->module->context && function->module->context != CurrentContext()) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, function->name, " was loaded in another context");
  }
  // TensorFlow's streams don't wait for the null stream: on a device this would be a race.
  if (IsNullStream(launch.stream) && function->name.rfind("tf_int64_", 0) == 0) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, function->name, " on the null stream");
  }
  if (!FitsDevice(launch)) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "beyond the grid limits: ", Describe(function, launch));
  }
  if (IsCapturing(launch.stream)) {
    return Submit(launch.stream, CU_GRAPH_NODE_TYPE_KERNEL, LaunchLater(function, launch));
  }
  auto lock = LockDevices();
  const KernelInfo& kernel = Compile(function);
  const uint64_t shared = uint64_t{kernel.shared_bytes} + launch.dynamic_shared;
  const bool opted_in = launch.dynamic_shared <= function->max_dynamic_shared;
  if (shared > (opted_in ? kMaxSharedBytes : kDefaultSharedBytes)) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, shared, " bytes of shared memory for ", function->name);
  }
  if (Volume(launch.block) > kernel.max_threads) {
    return Refuse(CUDA_ERROR_INVALID_VALUE,
                  "beyond its launch bounds: ", Describe(function, launch));
  }
  if (Volume(launch.block) > ThreadsByRegisters(function)) {
    return Refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, Registers(function),
                  " registers for each thread of ", Describe(function, launch));
  }
  if (IsDeferring()) {
    lock.unlock();
    return Enqueue(launch.stream, LaunchLater(function, launch));
  }
  Count(function, launch);
  if (IsRecording()) RecordLaunch(function, launch);
  ClockMilliseconds() += 0.001;
  if (settings().skips_kernels) return CUDA_SUCCESS;

  const int device = CurrentContext()->device;
  const std::vector<uint64_t> globals = GlobalAddresses(function, device);
  Block shape{};
  std::copy_n(launch.block.data(), 3, shape.ntid);
  std::copy_n(launch.grid.data(), 3, shape.nctaid);
  shape.shared_bytes = (shared + 127) / 128 * 128;  // The unit in which a device allocates it.
  shape.parameters = CopyArguments(kernel, launch.arguments);
  shape.globals = globals.data();
  shape.limits = Limits(device);
  shape.reverse = settings().reverse;
  const std::optional<BlockFault> fault =
      (settings().counts ? CountGrid : RunGrid)(function, shape, Volume(launch.grid));
  return fault ? ReportFault(*fault, Describe(function, launch)) : CUDA_SUCCESS;
}

Work LaunchLater(CUfunction function, const Launch& launch) {
  auto lock = LockDevices();
  return [=, values = ArgumentsOf(function, launch)](CUstream stream) mutable {
    std::vector<void*> arguments;
    for (std::string& value : values) arguments.push_back(value.data());
    return LaunchKernel(
        function, {launch.grid, launch.block, launch.dynamic_shared, stream, arguments.data()});
  };
}

// Each of a multiprocessor's four schedulers has 16,384 registers, and gives a warp 256 at a time.
unsigned ThreadsByRegisters(CUfunction function) {
  const int of_warp = (Registers(function) * kWarpSize + 255) / 256 * 256;
  return 16384 / of_warp * 4 * kWarpSize;
}

int Occupancy(CUfunction function, int block_threads, size_t dynamic_shared) {
  if (block_threads <= 0) return 0;
  auto lock = LockDevices();
  const int by_memory = kMaxSharedBytes / std::max<size_t>(dynamic_shared, 1);
  const int threads = std::min(2048u, ThreadsByRegisters(function));
  return std::min({32, threads / block_threads, by_memory});
}

}  // namespace sim

// For `launcher.py`: calls `visit` with each library whose kernels have run, and their launches.
SIM_API void tf_int64_sim_launches(void (*visit)(const char* library, uint64_t launches)) {
  sim::FinishContext(nullptr);
  auto lock = sim::LockDevices();
  const auto counts = sim::LaunchesByLibrary();
  lock.unlock();
  for (const auto& [library, launches] : counts) visit(library.c_str(), launches);
}
