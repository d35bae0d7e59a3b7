// Device memory: host pages, with a table that says which bytes each device may touch.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "../ptx/kernel_abi.h"

namespace sim {

// The owner of memory that every device may touch: pinned host memory, and the simulator's own.
constexpr int kHost = -1;

constexpr uint64_t kPage = 4096, kGranule = uint64_t{1} << kGranuleBits;

struct Region {
  uint64_t start, size;
  int owner;
};

// On a machine that defers work, the host's code faults on device memory unless one of these
// exists.
struct OpenDeviceMemory {
  OpenDeviceMemory();
  OpenDeviceMemory(const OpenDeviceMemory&) = delete;
  ~OpenDeviceMemory();
};

// Address space with no memory behind it, and unused space on both sides.
uint64_t Reserve(uint64_t size);
void Unreserve(uint64_t start, uint64_t size);
// Puts memory behind reserved addresses. It holds NaNs if the device is poisoned. Whoever maps,
// unmaps, charges or writes a device's memory holds the devices' lock.
void Map(const Region& region);
void Unmap(uint64_t start, uint64_t size);

// Counts `size` against the device's capacity. False if that is exhausted, or the host is.
bool Charge(int device, uint64_t size);
void Refund(int device, uint64_t size);
uint64_t FreeMemory(int device);

// All of the above in one step. Returns 0 if there is no room.
uint64_t Allocate(int owner, uint64_t size);
bool Free(uint64_t start);

std::optional<Region> FindRegion(uint64_t address);
// Whether all of the range is mapped, for `device` or, given kHost, for any one.
bool IsMapped(int device, uint64_t start, uint64_t size);
// The table that `kernel_abi.h` describes.
const uint64_t* Limits(int device);

// Both leave a page alone that already has the right bytes, so that zeros cost no host memory.
void CopyBytes(void* to, const void* from, uint64_t size);
void FillBytes(void* to, uint32_t pattern, uint64_t size);

// The same, as calls: they check their ranges and take the devices' lock.
enum class Side { kDevice, kAny };
CUresult CheckedCopy(uint64_t to, Side to_side, uint64_t from, Side from_side, uint64_t size);
CUresult CheckedFill(uint64_t to, uint32_t pattern, uint64_t size);

inline uint64_t Address(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
template <class T = void>
T* Pointer(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

}  // namespace sim
