#include "runtime/hook/slots.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

namespace tf_int64 {
namespace {

using Ranges = std::vector<std::pair<uintptr_t, uintptr_t>>;

Ranges ReadWritableRanges() {
  std::ifstream maps("/proc/self/maps");
  Ranges writable;
  uintptr_t start, end;
  for (std::string rest; std::getline((maps >> std::hex >> start).ignore() >> end, rest);) {
    if (rest[2] == 'w') writable.emplace_back(start, end);
  }
  return writable;
}

// The list of mappings takes milliseconds to read, and those of TensorFlow's libraries stay.
bool IsWritable(const void* address) {
  static const auto* writable = new Ranges(ReadWritableRanges());
  const auto at = reinterpret_cast<uintptr_t>(address);
  return std::any_of(writable->begin(), writable->end(),
                     [&](const auto& range) { return range.first <= at && at < range.second; });
}

constexpr char kFramework[] = "libtensorflow_framework.so.2", kKernels[] = "libtensorflow_cc.so.2";

void* Loaded(const char* name) {
  void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
  if (!library) throw std::runtime_error(std::string("it has not loaded ") + name);
  return library;
}

// Without its parameters.
std::string Demangled(const char* function) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(function, nullptr, nullptr, nullptr), std::free);
  return {text.get(), std::strcspn(text.get(), "(")};
}

// The entry for `function` in the library's table of imports, or null.
void** ImportOf(void* library, const char* function, const void* stock) {
  const link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map)) return nullptr;
  std::map<int64_t, uintptr_t> tags;  // The loader has made their addresses absolute.
  for (const Elf64_Dyn* tag = map->l_ld; tag->d_tag; ++tag) tags[tag->d_tag] = tag->d_un.d_ptr;
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tags[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(tags[DT_STRTAB]);
  const auto search = [&](int64_t table, int64_t bytes, size_t first) -> void** {
    const auto* entries = reinterpret_cast<const Elf64_Rela*>(tags[table]);
    for (size_t i = first, count = tags[bytes] / sizeof *entries; i < count; ++i) {
      const auto type = ELF64_R_TYPE(entries[i].r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      auto** address = reinterpret_cast<void**>(map->l_addr + entries[i].r_offset);
      // The libraries are bound as they load. Reading every name would touch megabytes of pages.
      if (*address != stock) continue;
      if (!std::strcmp(names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name, function)) {
        return address;
      }
    }
    return nullptr;
  };
  if (void** address = search(DT_JMPREL, DT_PLTRELSZ, 0)) return address;
  // A build with -fno-plt, such as conda-forge's, has it with the data, after the relative entries.
  return search(DT_RELA, DT_RELASZ, tags[DT_RELACOUNT]);
}

}  // namespace

Slot FindSlotAt(const char* vtable, const char* function, size_t index, void* hook) {
  // Releases differ in which library has a class. Where both do, the framework's is in use.
  void* library = Loaded(kFramework);
  if (!dlsym(library, vtable)) library = Loaded(kKernels);
  auto** words = static_cast<void**>(dlsym(library, vtable));
  void *stock = dlsym(library, function), *symbol = nullptr;
  Dl_info unused;
  if (words && stock && dladdr1(words, &unused, &symbol, RTLD_DL_SYMENT) && symbol) {
    constexpr size_t kHeaderWords = 2;  // The offset of the whole object, and its type.
    const size_t size = static_cast<Elf64_Sym*>(symbol)->st_size / sizeof(void*);
    void** slot = words + kHeaderWords + index;
    if (kHeaderWords + index < size && *slot == stock) {
      return {Demangled(function), slot, stock, hook, {}};
    }
  }
  throw std::runtime_error("it has no slot for " + Demangled(function));
}

std::vector<Slot> FindImports(const char* function, void* hook) {
  void* stock = dlsym(Loaded(kFramework), function);
  std::vector<Slot> slots;
  for (const char* library : {kFramework, kKernels}) {
    const std::string name = Demangled(function) + " in " + library;
    void** address = stock ? ImportOf(Loaded(library), function, stock) : nullptr;
    if (!address) throw std::runtime_error("it has no entry for " + name);
    slots.push_back({name, address, stock, hook, {}});
  }
  return slots;
}

bool Write(void** slot, void* value) {
  const uintptr_t page = getpagesize();
  void* start = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(slot) / page * page);
  const bool writable = IsWritable(slot);
  if (!writable && mprotect(start, page, PROT_READ | PROT_WRITE)) return false;
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (!writable) mprotect(start, page, PROT_READ);
  return true;
}

}  // namespace tf_int64
