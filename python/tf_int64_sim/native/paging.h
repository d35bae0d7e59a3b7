// The host pages behind device memory, and how they are kept within the host's share.
//
// A page of zeros costs nothing until it changes. When the process outgrows its share, it gives
// back freed memory first, then pages of zeros, and then moves the oldest allocations into files.
// An address always stays valid, so readers never notice. Writers must stand still meanwhile.
//
// Every function here is for the holder of the devices' lock, or its team.
#pragma once

#include <cstdint>

namespace sim {

// Whether `size` bytes may be allocated beside those that are. A write can't fail in a way that a
// program could catch, so this is where it learns that the host is full. It says why on stderr.
bool HostCanHold(uint64_t size, uint64_t allocated);

// Takes charge of a new, writable range that starts on a granule.
void AdoptPages(uint64_t start, uint64_t size);
// Ends that for the allocations in a range. The caller unmaps it.
void ForgetPages(uint64_t start, uint64_t size);
// The same for one allocation, whose first bytes may be kept for a later one. Returns how many: the
// caller unmaps the rest.
uint64_t RecyclePages(uint64_t start, uint64_t size);

// Whatever writes to device memory calls this between writes, at least every few milliseconds.
void KeepWithinShare();

}  // namespace sim
