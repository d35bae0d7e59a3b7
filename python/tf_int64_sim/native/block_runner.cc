#include "block_runner.h"

#include <xmmintrin.h>

#include <algorithm>
#include <cstring>

#include "cores.h"
#include "machine.h"
#include "memory.h"
#include "paging.h"

namespace sim {
namespace {

constexpr uint64_t kSharedWindow = 256 << 10, kMaxLocalBytes = 512 << 10;
constexpr uint64_t kOnChipBytes = kSharedWindow + kMaxBlockThreads * kMaxLocalBytes;

constexpr u32 Bit(State state) { return 1u << state; }

// Shared and local memory. Kernels may reach both by generic addresses, so they are allocations.
uint64_t OnChipMemory(int core) {
  static const auto* all = [] {
    auto* windows = new std::vector<uint64_t>(Cores());
    for (uint64_t& window : *windows) {
      window = Allocate(kHost, kOnChipBytes);
    }
    return windows;
  }();
  return (*all)[core];
}

// TensorFlow has its threads flush subnormal numbers. A GPU never flushes a double, and libdevice
// relies on that: its fmod scales a remainder as one.
class KeepingSubnormals {
 public:
  explicit KeepingSubnormals(bool keeps) {
    constexpr unsigned kFlushResults = 1 << 15, kFlushOperands = 1 << 6;
    if (keeps) _mm_setcsr(before_ & ~(kFlushResults | kFlushOperands));
  }
  ~KeepingSubnormals() { _mm_setcsr(before_); }

 private:
  const unsigned before_ = _mm_getcsr();
};

}  // namespace

bool IsOnChip(uint64_t address, int core) { return address - OnChipMemory(core) < kOnChipBytes; }

BlockRunner::BlockRunner(const KernelInfo& kernel, const Block& shape, int core)
    : Block(shape),
      kernel_(kernel),
      threads_(ntid[0] * ntid[1] * ntid[2]),
      frames_(threads_.size() * kernel.frame_bytes / 8 + 1) {
  if (kernel.local_bytes > kMaxLocalBytes) Unsupported("over 512 KiB of local memory");
  shared = OnChipMemory(core);
  threads = threads_.data();
  frames = frames_.data();
  fault = OnFault;
  for (u32 i = 0; i < threads_.size(); ++i) {
    Thread& thread = threads_[i];
    thread.tid[0] = i % ntid[0];
    thread.tid[1] = i / ntid[0] % ntid[1];
    thread.tid[2] = i / ntid[0] / ntid[1];
    thread.lane = i % kWarpSize;
    thread.local = shared + kSharedWindow + uint64_t{i} * kernel.local_bytes;
  }
}

void BlockRunner::OnFault(Block* block, Fault kind, u64 address) {
  auto* runner = static_cast<BlockRunner*>(block);
  runner->fault_ = {kind, address};
  std::longjmp(runner->on_fault_, 1);
}

std::optional<BlockFault> BlockRunner::Run(uint64_t index) {
  ctaid[0] = index % nctaid[0];
  ctaid[1] = index / nctaid[0] % nctaid[1];
  ctaid[2] = index / nctaid[0] / nctaid[1];
  for (u32 i = 0; i < threads_.size(); i += kernel_.lanes) {
    threads_[i].state = kReady;
    threads_[i].resume = 0;
  }
  if (settings().poison) std::memset(Pointer(shared), 0xff, shared_bytes);
  const KeepingSubnormals mode(kernel_.doubles);
  if (setjmp(on_fault_)) return fault_;
  if (kernel_.cooperative) {
    RunCooperatively();
  } else {
    do {
      KeepWithinShare();
    } while (kernel_.step(this, 0, threads_.size()) & Bit(kReady));
  }
  return std::nullopt;
}

void BlockRunner::RunCooperatively() {
  const u32 warps = (threads_.size() + kWarpSize - 1) / kWarpSize;
  for (;;) {
    KeepWithinShare();
    u32 states = 0;
    for (u32 i = 0; i < warps; ++i) states |= RunWarp((reverse ? warps - 1 - i : i) * kWarpSize);
    if (states == Bit(kDone)) return;
    if (!(states & Bit(kReady))) ReleaseBarrier();
  }
}

u32 BlockRunner::RunWarp(u32 first) {
  const u32 lanes = std::min<u32>(kWarpSize, threads_.size() - first);
  u32 states;
  do {
    states = kernel_.step(this, first, lanes);
  } while (states & Bit(kInWarp) && Exchange(threads + first, lanes));
  return states;
}

// Lets the lanes go on whose partners have all arrived, or will not. False if there are none.
bool BlockRunner::Exchange(Thread* warp, u32 lanes) {
  u32 waiting = 0, running = 0;
  for (u32 lane = 0; lane < lanes; ++lane) {
    waiting |= u32{warp[lane].state == kInWarp} << lane;
    running |= u32{warp[lane].state == kReady} << lane;
    exchanged[lane] = warp[lane].value;
  }
  // Lanes that wait with another mask are at another exchange, and may still come to this one.
  u32 released = 0;
  for (u32 left = waiting; left;) {
    const u32 mask = warp[__builtin_ctz(left)].mask;
    u32 group = 0;
    for (u32 lane = 0; lane < lanes; ++lane) group |= u32{warp[lane].mask == mask} << lane;
    group &= waiting;
    left &= ~group;
    if (!(mask & (running | waiting) & ~group)) released |= group;
  }
  if (!released && !running) released = waiting;
  for (u32 lane = 0; lane < lanes; ++lane) {
    if (released >> lane & 1) {
      warp[lane].state = kReady;
      warp[lane].mask &= released;
    }
  }
  return released;
}

void BlockRunner::ReleaseBarrier() {
  votes = voters = 0;
  for (Thread& thread : threads_) {
    if (thread.state != kAtBarrier) continue;
    thread.state = kReady;
    votes += thread.value != 0;
    ++voters;
  }
}

}  // namespace sim
