#include "module.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "machine.h"
#include "translator.h"

namespace sim {
namespace {

constexpr uint32_t kFatBinary = 0xba55ed50, kFatBinaryWrapper = 0x466243b1, kElf = 0x464c457f;

template <class T>
T Read(const void* data, int offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + offset, sizeof value);
  return value;
}

// Returns the path of a file in the cache. The translator reads what is wanted from its ending.
std::string Derive(CUmodule module, const std::string& kernel, const std::string& ending) {
  const std::hash<std::string_view> hash;
  const std::string name = Cat(std::hex, hash(module->image), "-", hash(kernel), ending);
  const std::string folder = settings().cache + "/";
  if (access((folder + name).c_str(), R_OK)) {
    const std::string image = Cat(name, ".", getpid(), ".image");
    std::ofstream(folder + image, std::ios::binary) << module->image;
    RunTranslator(image, kernel, name);
    unlink((folder + image).c_str());
  }
  return folder + name;
}

void* Translate(CUmodule module, const std::string& kernel, const char* form = "") {
  const std::string library = Derive(module, kernel, Cat(form, ".so"));
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) Unsupported(Cat("the kernel ", kernel, " (", dlerror(), ")"));
  return handle;
}

const KernelInfo& CompileAgain(CUfunction function, const char* form, const KernelInfo*& kept) {
  if (!kept) {
    void* library = Translate(function->module, function->name, form);
    kept = static_cast<const KernelInfo*>(dlsym(library, "kernel"));
  }
  return *kept;
}

Region Instantiate(CUmodule module, const Global& global, int device) {
  auto [entry, is_new] = module->variables.try_emplace({device, global.name});
  if (is_new) {
    entry->second = {Allocate(kHost, std::max<uint64_t>(global.size, 1)), global.size, device};
    std::memcpy(Pointer(entry->second.start), global.initial, global.initial_size);
  }
  return entry->second;
}

bool MayName(CUmodule module, const std::string& name) {
  return Read<uint32_t>(module->image.data(), 0) == kFatBinary ||
         module->image.find(name) != std::string_view::npos;
}

}  // namespace

std::optional<std::string_view> ReadImage(const void* data) {
  if (Read<uint32_t>(data, 0) == kFatBinaryWrapper) data = Read<const void*>(data, 8);
  const auto* bytes = static_cast<const char*>(data);
  if (Read<uint32_t>(data, 0) == kElf) return std::nullopt;
  if (Read<uint32_t>(data, 0) != kFatBinary) return bytes;
  return std::string_view(bytes, Read<uint16_t>(data, 6) + Read<uint64_t>(data, 8));
}

// `ptx/fatbin.py` reads the same headers.
int PtxArchitecture(CUmodule module) {
  constexpr int kPtx = 1, kHeaderSizeAt = 4, kSizeAt = 8, kArchitectureAt = 28;
  const std::string_view image = module->image;
  if (Read<uint32_t>(image.data(), 0) != kFatBinary) Unsupported("a runtime module of plain PTX");
  for (size_t at = Read<uint16_t>(image.data(), 6); at < image.size();) {
    const char* entry = image.data() + at;
    if (Read<uint16_t>(entry, 0) == kPtx) return Read<uint32_t>(entry, kArchitectureAt);
    at += Read<uint32_t>(entry, kHeaderSizeAt) + Read<uint64_t>(entry, kSizeAt);
  }
  Unsupported("a module without PTX");
}

// dladdr would also search the library's symbols, of which TensorFlow has very many.
std::string LibraryAt(const void* data) {
  struct Search {
    uint64_t address;
    std::string path;
  } search{Address(data), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* state) {
        auto& [address, path] = *static_cast<Search*>(state);
        for (int i = 0; i < library->dlpi_phnum; ++i) {
          const auto& segment = library->dlpi_phdr[i];
          if (segment.p_type == PT_LOAD &&
              address - library->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
            path = *library->dlpi_name ? library->dlpi_name : program_invocation_name;
            return 1;
          }
        }
        return 0;
      },
      &search);
  return search.path;
}

CUfunction FindFunction(CUmodule module, const std::string& name) {
  if (!MayName(module, name)) return nullptr;
  return &module->functions.try_emplace(name, CUfunc_st{module, name}).first->second;
}

std::optional<Region> FindVariable(CUmodule module, const std::string& name, int device) {
  if (!MayName(module, name)) return std::nullopt;
  if (!module->all_globals) {
    module->all_globals = static_cast<const Global*>(dlsym(Translate(module, ""), "globals"));
  }
  for (const Global* global = module->all_globals; global->name; ++global) {
    if (name == global->name) return Instantiate(module, *global, device);
  }
  return std::nullopt;
}

const KernelInfo& Compile(CUfunction function) {
  if (!function->info) {
    void* library =
        Translate(function->module, function->name, settings().counts ? ".counting" : "");
    function->info = static_cast<const KernelInfo*>(dlsym(library, "kernel"));
    function->globals = static_cast<const Global*>(dlsym(library, "globals"));
  }
  return *function->info;
}

int Registers(CUfunction function) {
  if (!settings().counts_registers) return 32;
  if (!function->registers) {
    std::ifstream(Derive(function->module, function->name, ".registers")) >> function->registers;
    if (!function->registers) Unsupported("counting the registers of " + function->name);
  }
  return function->registers;
}

std::string SaveImage(CUmodule module) {
  const std::string path =
      Cat(settings().cache, "/", std::hex, std::hash<std::string_view>()(module->image), ".image");
  if (access(path.c_str(), R_OK)) std::ofstream(path, std::ios::binary) << module->image;
  return path;
}

const KernelInfo& CompileOptimized(CUfunction function) {
  return CompileAgain(function, ".optimized", function->optimized);
}

const KernelInfo& CompileLockstep(CUfunction function) {
  return CompileAgain(function, ".lockstep", function->lockstep);
}

std::vector<uint64_t> GlobalAddresses(CUfunction function, int device) {
  std::vector<uint64_t> addresses;
  for (const Global* global = function->globals; global->name; ++global) {
    addresses.push_back(Instantiate(function->module, *global, device).start);
  }
  return addresses;
}

}  // namespace sim
