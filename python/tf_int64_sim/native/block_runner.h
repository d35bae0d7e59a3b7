// Runs the threads of one block on one core, taking turns between their pauses.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <optional>
#include <vector>

#include "../ptx/kernel_abi.h"

namespace sim {

constexpr uint32_t kMaxBlockThreads = 1024;

struct BlockFault {
  Fault kind;
  uint64_t address;
};

// Whether a generic address is in the shared or local memory of a core.
bool IsOnChip(uint64_t address, int core);

class BlockRunner : Block {
 public:
  // `shape` has the launch's part of a Block. Two live runners need different `core`s.
  BlockRunner(const KernelInfo& kernel, const Block& shape, int core);

  // `index` counts through the grid, x fastest.
  std::optional<BlockFault> Run(uint64_t index);

 private:
  __attribute__((noreturn)) static void OnFault(Block* block, Fault kind, u64 address);
  void RunCooperatively();
  u32 RunWarp(u32 first);
  bool Exchange(Thread* warp, u32 lanes);
  void ReleaseBarrier();

  const KernelInfo& kernel_;
  std::vector<Thread> threads_;
  std::vector<uint64_t> frames_;
  BlockFault fault_{};
  std::jmp_buf on_fault_;
};

}  // namespace sim
