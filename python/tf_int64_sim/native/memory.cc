#include "memory.h"

#include <signal.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>

#include "machine.h"
#include "paging.h"
#include "recording.h"

namespace sim {
namespace {

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
// Mapping a small allocation and unmapping it takes longer than its kernel, so a freed one's pages
// are used again. They first wait behind some others, so that a use after the free still faults.
constexpr uint64_t kSmall = 64 << 10;
constexpr size_t kFreedThatWait = 256;

struct Memory {
  Memory() {
    for (int device = 0; device < DeviceCount(); ++device) {
      void* table = mmap(nullptr, kGranules * 8, PROT_READ | PROT_WRITE, kAnonymous, -1, 0);
      if (table == MAP_FAILED) Unsupported("a host that limits virtual memory");
      limits[device] = static_cast<uint64_t*>(table);
    }
  }
  std::mutex mutex;
  std::map<uint64_t, Region> regions;
  std::array<uint64_t*, kMaxDevices> limits{};
  std::array<uint64_t, kMaxDevices> used{};
  std::deque<uint64_t> freed_small;
  int openings = 0;
};

Memory& memory() {
  static auto* all = new Memory;
  return *all;
}

uint64_t WholeGranules(uint64_t size) { return (size + kGranule - 1) / kGranule * kGranule; }

// An index that wraps at 32 bits lands up to 2^32 elements of 16 bytes away.
uint64_t Gap(uint64_t size) { return size >= uint64_t{1} << 30 ? uint64_t{64} << 30 : kGranule; }

void SetLimit(const Region& region, uint64_t limit) {
  for (int device = 0; device < DeviceCount(); ++device) {
    if (region.owner != kHost && region.owner != device) continue;
    std::fill_n(memory().limits[device] + region.start / kGranule,
                WholeGranules(region.size) / kGranule, limit);
  }
}

void Poison(const Region& region) {
  for (uint64_t at = 0; at < region.size; at += kGranule) {
    KeepWithinShare();
    std::memset(Pointer(region.start + at), 0xff, std::min(kGranule, region.size - at));
  }
}

// Closes the range to every device.
void Revoke(uint64_t start, uint64_t size) {
  std::lock_guard lock(memory().mutex);
  auto& regions = memory().regions;
  for (auto at = regions.lower_bound(start); at != regions.end() && at->first < start + size;) {
    SetLimit(at->second, 0);
    at = regions.erase(at);
  }
}

bool IsValid(uint64_t start, Side side, uint64_t size) {
  return (side == Side::kAny && !FindRegion(start)) || IsMapped(kHost, start, size);
}

// Opens mapped pages to the region's owner.
void Grant(const Region& region) {
  if (region.owner != kHost && settings().poison) Poison(region);
  std::lock_guard lock(memory().mutex);
  memory().regions[region.start] = region;
  // An atomic on a 16-bit float works on the 32-bit word around it, even at the end of a tensor.
  SetLimit(region, region.start + (region.size + 3) / 4 * 4);
}

void MakeWritable(uint64_t start, uint64_t size) {
  if (mprotect(Pointer(start), size, PROT_READ | PROT_WRITE)) {
    Unsupported(
        "a host that does not overcommit memory, or more allocations than vm.max_map_count allows");
  }
}

bool IsSmall(const Region& region) { return region.owner != kHost && region.size <= kSmall; }

// The address of `kSmall` mapped bytes, or 0.
uint64_t SmallPages() {
  std::lock_guard lock(memory().mutex);
  std::deque<uint64_t>& freed = memory().freed_small;
  if (freed.size() > kFreedThatWait) {
    const uint64_t start = freed.front();
    freed.pop_front();
    return start;
  }
  const uint64_t start = Reserve(kSmall);
  if (start) MakeWritable(start, kSmall);
  return start;
}

// The caller holds the mutex.
void ProtectDevices(int protection) {
  for (const auto& [start, region] : memory().regions) {
    if (region.owner != kHost) mprotect(Pointer(start), region.size, protection);
  }
}

struct sigaction earlier_handler;

// The access is then made again, and ends the process as it would have.
void ExplainFault(int signal, siginfo_t* fault, void*) {
  const std::optional<Region> region = FindRegion(Address(fault->si_addr));
  if (region && region->owner != kHost) {
    Report(Cat("fault: the host's code touches device memory at ", fault->si_addr));
  }
  sigaction(signal, &earlier_handler, nullptr);
}

void HandleFaults() {
  struct sigaction handler{};
  handler.sa_sigaction = ExplainFault;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

// While it records, a program reads back only its own constants, such as a shape.
bool IsWorthWriting(uint64_t size) { return !IsRecording() || size <= kGranule; }

void RecordCopy(uint64_t to, uint64_t from, uint64_t size) {
  const auto is_on_device = [](uint64_t address) {
    const std::optional<Region> region = FindRegion(address);
    return region && region->owner != kHost;
  };
  if (!is_on_device(to)) return RecordStep("download", {{"from", from}});
  if (is_on_device(from)) return RecordStep("copy", {{"to", to}, {"from", from}, {"bytes", size}});
  RecordStep("upload", {{"to", to}, {"data", Hexadecimal(Pointer(from), size)}});
}

}  // namespace

OpenDeviceMemory::OpenDeviceMemory() {
  if (!settings().defers) return;
  static std::once_flag once;
  std::call_once(once, HandleFaults);
  std::lock_guard lock(memory().mutex);
  if (memory().openings++ == 0) ProtectDevices(PROT_READ | PROT_WRITE);
}

OpenDeviceMemory::~OpenDeviceMemory() {
  if (!settings().defers) return;
  std::lock_guard lock(memory().mutex);
  if (--memory().openings == 0) ProtectDevices(PROT_NONE);
}

uint64_t Reserve(uint64_t size) {
  const uint64_t span = WholeGranules(size) + 2 * Gap(size);
  void* mapping = mmap(nullptr, span + kGranule, PROT_NONE, kAnonymous, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  const uint64_t start = WholeGranules(Address(mapping)), slack = start - Address(mapping);
  if (slack) munmap(mapping, slack);
  munmap(Pointer(start + span), kGranule - slack);
  return start + Gap(size);
}

void Unreserve(uint64_t start, uint64_t size) {
  munmap(Pointer(start - Gap(size)), WholeGranules(size) + 2 * Gap(size));
}

void Map(const Region& region) {
  const OpenDeviceMemory open;
  MakeWritable(region.start, region.size);
  if (region.owner != kHost) {
    // A count runs only a sample of the blocks, each of which would fill many huge pages.
    if (!settings().counts) madvise(Pointer(region.start), region.size, MADV_HUGEPAGE);
    AdoptPages(region.start, region.size);
  }
  Grant(region);
}

void Unmap(uint64_t start, uint64_t size) {
  Revoke(start, size);
  ForgetPages(start, size);
  mmap(Pointer(start), size, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0);
}

bool Charge(int device, uint64_t size) {
  const OpenDeviceMemory open;
  std::lock_guard lock(memory().mutex);
  auto& used = memory().used;
  if (size > settings().memory - used[device]) return false;
  const uint64_t allocated = std::accumulate(used.begin(), used.end(), uint64_t{0});
  if (!IsRecording() && !HostCanHold(size, allocated)) return false;
  used[device] += size;
  return true;
}

void Refund(int device, uint64_t size) {
  std::lock_guard lock(memory().mutex);
  memory().used[device] -= size;
}

uint64_t FreeMemory(int device) {
  std::lock_guard lock(memory().mutex);
  return settings().memory - memory().used[device];
}

uint64_t Allocate(int owner, uint64_t size) {
  const OpenDeviceMemory open;
  if (owner != kHost && !Charge(owner, size)) return 0;
  Region region{0, size, owner};
  region.start = IsSmall(region) ? SmallPages() : Reserve(size);
  if (!region.start) {
    if (owner != kHost) Refund(owner, size);
  } else if (IsSmall(region)) {
    Grant(region);
  } else {
    Map(region);
  }
  if (IsRecording() && region.start && owner != kHost)
    RecordStep("allocate", {{"at", region.start}, {"bytes", size}});
  return region.start;
}

bool Free(uint64_t start) {
  const OpenDeviceMemory open;
  const std::optional<Region> region = FindRegion(start);
  if (!region || region->start != start) return false;
  const uint64_t size = region->size;
  if (IsRecording() && region->owner != kHost) RecordStep("free", {{"at", start}});
  Revoke(start, size);
  if (IsSmall(*region)) {
    std::lock_guard lock(memory().mutex);
    memory().freed_small.push_back(start);
  } else {
    const uint64_t kept = region->owner == kHost ? 0 : RecyclePages(start, size);
    munmap(Pointer(start - Gap(size)), Gap(size));
    munmap(Pointer(start + kept), WholeGranules(size) + Gap(size) - kept);
  }
  if (region->owner != kHost) Refund(region->owner, size);
  return true;
}

std::optional<Region> FindRegion(uint64_t address) {
  std::lock_guard lock(memory().mutex);
  auto after = memory().regions.upper_bound(address);
  if (after == memory().regions.begin()) return std::nullopt;
  const Region& region = std::prev(after)->second;
  return address - region.start < region.size ? std::optional(region) : std::nullopt;
}

bool IsMapped(int device, uint64_t start, uint64_t size) {
  for (uint64_t at = start; at - start < size;) {
    const std::optional<Region> region = FindRegion(at);
    if (!region || (device != kHost && region->owner != kHost && region->owner != device)) {
      return false;
    }
    at = region->start + region->size;
  }
  return true;
}

const uint64_t* Limits(int device) { return memory().limits[device]; }

void CopyBytes(void* to, const void* from, uint64_t size) {
  for (uint64_t at = 0; at < size; at += kPage) {
    KeepWithinShare();
    char* target = static_cast<char*>(to) + at;
    const char* source = static_cast<const char*>(from) + at;
    const uint64_t count = std::min(kPage, size - at);
    if (std::memcmp(target, source, count)) std::memmove(target, source, count);
  }
}

void FillBytes(void* to, uint32_t pattern, uint64_t size) {
  std::array<uint32_t, kPage / 4> page;
  page.fill(pattern);
  for (uint64_t at = 0; at < size; at += kPage) {
    CopyBytes(static_cast<char*>(to) + at, page.data(), std::min(kPage, size - at));
  }
}

CUresult CheckedCopy(uint64_t to, Side to_side, uint64_t from, Side from_side, uint64_t size) {
  if (StickyError()) return StickyError();
  if (!IsValid(to, to_side, size) || !IsValid(from, from_side, size)) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "a copy of ", size, " bytes outside any allocation");
  }
  auto lock = LockDevices();
  if (settings().counts) Log(Cat("copy of ", size, " bytes"));
  if (IsRecording() && size) RecordCopy(to, from, size);
  if (IsWorthWriting(size)) CopyBytes(Pointer(to), Pointer(from), size);
  return CUDA_SUCCESS;
}

CUresult CheckedFill(uint64_t to, uint32_t pattern, uint64_t size) {
  if (StickyError()) return StickyError();
  if (!IsMapped(kHost, to, size)) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "a fill of ", size, " bytes outside any allocation");
  }
  auto lock = LockDevices();
  if (IsRecording() && size) RecordStep("fill", {{"to", to}, {"word", pattern}, {"bytes", size}});
  if (IsWorthWriting(size)) FillBytes(Pointer(to), pattern, size);
  return CUDA_SUCCESS;
}

}  // namespace sim
