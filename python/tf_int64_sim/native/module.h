// Loaded modules and their kernels, which are translated and compiled at their first launch.
#pragma once

#include <cuda.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../ptx/kernel_abi.h"
#include "memory.h"

struct CUfunc_st {
  CUmodule module;
  std::string name;
  unsigned max_dynamic_shared = 0;  // What the program opted in to.
  const sim::KernelInfo *info = nullptr, *optimized = nullptr, *lockstep = nullptr;
  std::chrono::steady_clock::duration spent{};  // On running it; see ChooseTranslation.
  const sim::Global* globals = nullptr;
  int registers = 0;
};

struct CUmod_st {
  std::string owned;       // The image, if the program may free its own copy.
  std::string_view image;  // PTX text or a fat binary.
  CUcontext context;       // Null for a module of the runtime API, which serves every context.
  std::string library;     // The file that holds the image. Empty if it was made at run time.
  std::map<std::string, CUfunc_st> functions{};
  std::map<std::pair<int, std::string>, sim::Region> variables{};
  const sim::Global* all_globals = nullptr;
};

namespace sim {

// The bytes of the image at `data`, or nothing if it is machine code, which can't run here.
std::optional<std::string_view> ReadImage(const void* data);

// That of a fat binary's first PTX, which is what runs: 80 for compute_80.
int PtxArchitecture(CUmodule module);

// The path of the loaded library that holds `data`, or an empty string.
std::string LibraryAt(const void* data);

// Writes the module's image into the cache, and returns its path.
std::string SaveImage(CUmodule module);

// These need the devices' lock.
CUfunction FindFunction(CUmodule module, const std::string& name);
std::optional<Region> FindVariable(CUmodule module, const std::string& name, int device);
// The translation that is quickest to compile. Most kernels never run long enough for another.
const KernelInfo& Compile(CUfunction function);
const KernelInfo& CompileOptimized(CUfunction function);
// The translation that runs 16 threads at once. It gives the same results, several times faster,
// but takes seconds to compile.
const KernelInfo& CompileLockstep(CUfunction function);
// Of each thread. Unless the machine counts them, they are too few to limit anything.
int Registers(CUfunction function);
std::vector<uint64_t> GlobalAddresses(CUfunction function, int device);

}  // namespace sim
