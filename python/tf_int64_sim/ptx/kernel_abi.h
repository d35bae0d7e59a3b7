// The interface between the simulator and a translated kernel.
#pragma once

#ifndef SIM_INLINE
#define SIM_INLINE static inline __attribute__((always_inline))
#endif

namespace sim {

// No standard header is included: this file is compiled once for every kernel.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long;

constexpr int kWarpSize = 32;

// Allocations start on a granule. A device's table of limits holds, for each granule of the
// address space, the end of the allocation in it, or 0.
constexpr int kGranuleBits = 21;
constexpr u64 kGranules = u64{1} << (47 - kGranuleBits);

enum State : u32 { kReady, kInWarp, kAtBarrier, kDone };
enum Fault : u32 { kIllegalAddress = 1, kMisaligned, kIllegalShared, kTrap, kUnknownCall };

struct Thread {
  State state;
  u32 resume;  // Where the thread goes on; 0 is the start.
  u32 tid[3];
  u32 lane;
  u32 mask;   // The lanes that it waits for; once it goes on, those that came.
  u32 value;  // What it offers to its warp, or its vote at a barrier.
  u64 local;
};

// What a kernel that was translated for counting has executed, over all of its threads.
struct Counters {
  u64 instructions, divisions, wide_divisions, atomics;
  // Told of each access to global memory, or by a generic address. `site` numbers the instruction.
  void (*note)(Counters*, u32 thread, u32 site, u64 address, u32 bytes);
};

struct Block {
  u32 ntid[3], ctaid[3], nctaid[3];
  u32 shared_bytes;
  u64 shared;
  u64 parameters;
  const u64* globals;  // The addresses of the kernel's `globals`, in their order.
  const u64* limits;
  Thread* threads;
  void* frames;  // For each thread, the registers that outlive a pause.
  bool reverse;
  u32 votes, voters;         // Of the last barrier.
  u32 exchanged[kWarpSize];  // Of the running warp's last exchange.
  void (*fault)(Block*, Fault, u64 address) __attribute__((noreturn));
  Counters* counters;
};

struct Global {
  const char* name;
  u64 size;
  const char* initial;
  u64 initial_size;
};

struct Parameter {
  u32 offset, size;
};

struct KernelInfo {
  // Runs each ready thread of [first, first + count) to its next pause. Returns a bit for each
  // state that one of those threads is in.
  u32 (*step)(Block*, u32 first, u32 count);
  const Parameter* parameters;  // Ends with size 0.
  u32 frame_bytes, local_bytes, shared_bytes, max_threads;
  bool cooperative;  // Has barriers, or exchanges within a warp.
  bool atomic;       // Has atomics on global memory.
  bool polls;        // May wait for what an earlier block writes.
  bool doubles;      // Computes in double precision.
  u32 lanes;         // How many threads run as one, and share the first one's state.
};

}  // namespace sim
