#include "runtime/hook/slots.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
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

}  // namespace

Slot FindSlotAt(const char* vtable, const char* function, uintptr_t member, void* hook) {
  // A search of this library takes in the framework's too. Releases differ in which one has XLA.
  void* library = dlopen("libtensorflow_cc.so.2", RTLD_NOW | RTLD_NOLOAD);
  auto** slots = static_cast<void**>(library ? dlsym(library, vtable) : nullptr);
  void *stock = slots ? dlsym(library, function) : nullptr, *symbol = nullptr;
  Dl_info unused;
  if (stock && dladdr1(slots, &unused, &symbol, RTLD_DL_SYMENT) && symbol) {
    void** end = slots + static_cast<Elf64_Sym*>(symbol)->st_size / sizeof(void*);
    void** found = std::find(slots, end, stock);
    // A pointer to a virtual member is 1 plus its byte offset, after the table's two header words.
    if (found != end && found == slots + 2 + member / sizeof(void*)) return {found, stock, hook};
  }
  throw std::runtime_error(std::string("this build of TensorFlow has no slot for ") + function);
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
