#include "paging.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <iomanip>
#include <list>
#include <utility>
#include <vector>

#include "cores.h"
#include "gauges.h"
#include "machine.h"
#include "memory.h"

namespace sim {
namespace {

// Freed device memory is kept in chunks of this size and moved into later allocations, with its old
// contents as on a device. Having the host clear fresh pages would cost more than most kernels.
constexpr uint64_t kChunk = 32 * kGranule;
// The room that is made when there is none. It also bounds the file pages that are dirty.
constexpr int64_t kRoomToMake = 256 << 20;
// However full the host is, this much device memory stays in it, and this much more is granted: a
// program can then start, and can handle its error.
constexpr uint64_t kAlwaysHeld = 256 << 20;
constexpr int64_t kNanosecondsPerPoll = 8'000'000;

// One allocation's whole granules. Its last bytes, and a small one, always stay in memory.
class Pages {
 public:
  Pages(uint64_t start, uint64_t size) : start_(start), granules_(size / kGranule) {}
  Pages(const Pages&) = delete;
  ~Pages() {
    if (file_ >= 0) close(file_);
  }

  uint64_t start() const { return start_; }
  size_t count() const { return granules_.size(); }
  uint64_t bytes_on_disk() const { return on_disk_ * kGranule; }

  bool IsInMemory(size_t i) const {
    std::array<unsigned char, kGranule / kPage> resident;
    return !granules_[i].on_disk && !mincore(At(i), kGranule, resident.data()) &&
           std::any_of(resident.begin(), resident.end(), [](int page) { return page & 1; });
  }

  // Whether the running call has come back to this granule since its zeros were dropped.
  bool IsInUse(size_t i) const { return granules_[i].dropped_in_call == CallNumber(); }

  bool DropIfZero(size_t i) {
    static const std::array<char, kPage> zeros{};
    for (uint64_t at = 0; at < kGranule; at += kPage) {
      if (std::memcmp(At(i) + at, zeros.data(), kPage)) return false;
    }
    granules_[i].dropped_in_call = CallNumber();
    return !madvise(At(i), kGranule, MADV_DONTNEED);
  }

  // The file has no name, so it goes when the process does.
  bool MoveToDisk(size_t i) {
    if (file_ < 0) {
      std::string name = settings().cache + "/memory-XXXXXX";
      if ((file_ = mkostemp(name.data(), O_CLOEXEC)) < 0) return false;
      unlink(name.c_str());
    }
    const off_t offset = i * kGranule;
    if (pwrite(file_, At(i), kGranule, offset) != ssize_t{kGranule}) return false;
    if (mmap(At(i), kGranule, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_, offset) ==
        MAP_FAILED) {
      Unsupported("a host that can't map a file in the cache");
    }
    sync_file_range(file_, offset, kGranule, SYNC_FILE_RANGE_WRITE);
    granules_[i].on_disk = true;
    ++on_disk_;
    return true;
  }

  // Leaves the file's pages clean and unmapped, for the host to reclaim when it likes.
  void WriteBack() {
    if (file_ < 0) return;
    for (size_t i = 0; i < count(); ++i) {
      if (granules_[i].on_disk) madvise(At(i), kGranule, MADV_DONTNEED);
    }
    fdatasync(file_);
  }

 private:
  struct Granule {
    bool on_disk = false;
    uint64_t dropped_in_call = 0;
  };

  char* At(size_t i) const { return Pointer<char>(start_ + i * kGranule); }

  const uint64_t start_;
  std::vector<Granule> granules_;
  int file_ = -1;
  uint64_t on_disk_ = 0;
};

class Pager {
 public:
  void Adopt(uint64_t start, uint64_t size) {
    for (uint64_t at = 0; at + kChunk <= size && !spare_chunks_.empty(); at += kChunk) {
      if (mremap(Pointer(spare_chunks_.back()), kChunk, kChunk, MREMAP_MAYMOVE | MREMAP_FIXED,
                 Pointer(start + at)) == MAP_FAILED) {
        Unsupported("a host that can't move pages");
      }
      spare_chunks_.pop_back();
    }
    if (size >= kGranule) allocations_.emplace_back(start, size);
  }

  void Forget(uint64_t start, uint64_t size) {
    allocations_.remove_if([&](const Pages& pages) { return pages.start() - start < size; });
  }

  uint64_t Recycle(uint64_t start, uint64_t size) {
    const uint64_t on_disk = BytesOnDisk();
    Forget(start, size);
    const uint64_t kept = BytesOnDisk() == on_disk ? size / kChunk * kChunk : 0;
    for (uint64_t at = 0; at < kept; at += kChunk) spare_chunks_.push_back(start + at);
    return kept;
  }

  bool CanHold(uint64_t size, uint64_t allocated) {
    granted_ = std::min(granted_, allocated);
    if (allocated + size <= granted_ + kAlwaysHeld) return true;
    if (!IsWithinLimit(size)) return false;
    granted_ = allocated + size;
    return true;
  }

  int64_t LeftToWrite() const {
    const int64_t disk = settings().disk, used = BytesOnDisk();
    return HostRoom() + disk - used;
  }

  void MakeRoom() {
    if (ReleaseSpareChunks(kRoomToMake) || BytesAllocated() <= kAlwaysHeld) return;
    WriteBack();
    if (DropZeros(kRoomToMake)) return;
    bool is_disk_full = false;
    uint64_t on_disk = BytesOnDisk();
    Evict(kRoomToMake, [&](Pages& pages, size_t i) {
      if (pages.DropIfZero(i)) return true;
      is_disk_full |= on_disk + kGranule > settings().disk_limit || !pages.MoveToDisk(i);
      if (is_disk_full) return false;
      on_disk += kGranule;
      if (on_disk % kRoomToMake == 0) WriteBack();
      return true;
    });
    WriteBack();
    if (is_disk_full && HostRoom() < -settings().overdraft) {
      Report(Cat("out of memory: neither the host nor the disk of ", settings().cache,
                 " can hold what the program writes"));
      _exit(kOutOfMemoryStatus);
    }
  }

 private:
  static constexpr int kOutOfMemoryStatus = 87;

  // An allocation that could be written in full is granted. A larger one may be meant to stay
  // zeros, and is granted while the program has written less than half of what it may, provided
  // that the disk could take it. TensorFlow's pool doubles as it grows, so the half keeps a program
  // that writes all of its tensors near its limit.
  bool IsWithinLimit(int64_t size) {
    if (size <= LeftToWrite()) return true;
    ReleaseSpareChunks(INT64_MAX);
    DropZeros(INT64_MAX);
    const int64_t left = LeftToWrite();
    const int64_t more_disk = std::max<int64_t>(settings().disk_limit - settings().disk, 0);
    return size <= left || (2 * left >= left_at_first_ && size <= left + more_disk);
  }

  uint64_t BytesAllocated() const {
    uint64_t total = 0;
    for (const Pages& pages : allocations_) total += pages.count() * kGranule;
    return total;
  }

  uint64_t BytesOnDisk() const {
    uint64_t total = 0;
    for (const Pages& pages : allocations_) total += pages.bytes_on_disk();
    return total;
  }

  void WriteBack() {
    for (Pages& pages : allocations_) pages.WriteBack();
  }

  // These three stop when the host has `room`, and return whether it has.
  bool ReleaseSpareChunks(int64_t room) {
    for (; !spare_chunks_.empty() && HostRoom() < room; spare_chunks_.pop_back()) {
      munmap(Pointer(spare_chunks_.back()), kChunk);
    }
    return HostRoom() >= room;
  }

  bool DropZeros(int64_t room) {
    return Evict(room,
                 [](Pages& pages, size_t i) { return !pages.IsInUse(i) && pages.DropIfZero(i); });
  }

  // Offers `evict` each granule that is in memory, the oldest allocation's first.
  bool Evict(int64_t room, const std::function<bool(Pages&, size_t)>& evict) {
    if (HostRoom() >= room) return true;
    uint64_t evicted = 0;
    for (Pages& pages : allocations_) {
      for (size_t i = 0; i < pages.count(); ++i) {
        if (!pages.IsInMemory(i) || !evict(pages, i)) continue;
        evicted += kGranule;
        if (evicted % kChunk == 0 && HostRoom() >= room) return true;
      }
    }
    return HostRoom() >= room;
  }

  std::list<Pages> allocations_;
  std::vector<uint64_t> spare_chunks_;
  uint64_t granted_ = 0;  // All that was allocated after the last check of the limit.
  const int64_t left_at_first_ = LeftToWrite();
};

Pager& pager() {
  static auto* one = new Pager;
  return *one;
}

std::atomic<int64_t> next_poll{0};
std::atomic<bool> is_over_share{false};
// The room below which more is made. It is under 0 while the host is short for other reasons:
// otherwise each poll would write back the pages that the running kernel is using.
std::atomic<int64_t> least_room{0};

int64_t CoarseNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

bool HostCanHold(uint64_t size, uint64_t allocated) {
  if (pager().CanHold(size, allocated)) return true;
  // TensorFlow asks again for a little less, many times over.
  static bool is_reported = false;
  if (!std::exchange(is_reported, true)) {
    constexpr double kGib = 1 << 30;
    Report(Cat(std::fixed, std::setprecision(1), "out of memory: the program asks for ",
               size / kGib, " GiB, and the host can hold ",
               std::max<int64_t>(pager().LeftToWrite(), 0) / kGib,
               " GiB more. `tf-int64 sim --disk GiB` lets more of the card live on disk."));
  }
  return false;
}

void AdoptPages(uint64_t start, uint64_t size) { pager().Adopt(start, size); }
void ForgetPages(uint64_t start, uint64_t size) { pager().Forget(start, size); }
uint64_t RecyclePages(uint64_t start, uint64_t size) { return pager().Recycle(start, size); }

void KeepWithinShare() {
  const int64_t now = CoarseNanoseconds();
  if (now >= next_poll.load(std::memory_order_relaxed)) {
    next_poll = now + kNanosecondsPerPoll;
    const int64_t room = HostRoom();
    if (room < least_room) is_over_share = true;
    least_room = std::clamp<int64_t>(room - kRoomToMake, least_room.load(), 0);
  }
  if (!is_over_share.load(std::memory_order_relaxed)) return;
  PauseTeam([] {
    pager().MakeRoom();
    least_room = std::min<int64_t>(HostRoom() - kRoomToMake, 0);
    is_over_share = false;
    next_poll = CoarseNanoseconds() + kNanosecondsPerPoll;
  });
}

}  // namespace sim
