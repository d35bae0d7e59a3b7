// NCCL's collectives. The ranks may be threads or processes: they meet in shared memory, and a call
// returns when all have made it.
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "cores.h"
#include "graph.h"
#include "machine.h"
#include "memory.h"
#include "numeric.h"

using namespace sim;

namespace {

using Result = ncclResult_t;
using Type = ncclDataType_t;
using Operation = ncclRedOp_t;

constexpr int kBytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
constexpr int kEveryRank = -1, kMaxRanks = 64;
constexpr size_t kChunkBytes = 1 << 20;

// What all ranks of a collective must agree on.
struct Terms {
  const char* name;
  size_t count;  // Of one rank's share.
  Type type;
  Operation operation;
  int root;
};

}  // namespace

struct Meeting {
  std::atomic<int> joined, aborted;
  std::atomic<uint64_t> arrivals;
  size_t terms[kMaxRanks];
  char chunks[kMaxRanks][kChunkBytes];
};

struct ncclComm {
  Meeting* meeting;
  int ranks, rank;
  CUcontext context;

  // False if a rank has given up.
  bool Meet() const {
    const uint64_t all = (meeting->arrivals++ / ranks + 1) * ranks;
    for (int turn = 0; meeting->arrivals < all; ++turn) {
      if (meeting->aborted) return false;
      turn < 100 ? std::this_thread::yield() : void(usleep(std::min(turn, 2000)));
    }
    return true;
  }
};

namespace {

template <class T>
void Combine(Operation operation, std::vector<T>& totals, const T* terms) {
  for (size_t i = 0; i < totals.size(); ++i) {
    totals[i] = operation == ncclSum    ? totals[i] + terms[i]
                : operation == ncclProd ? totals[i] * terms[i]
                : operation == ncclMax  ? std::max(totals[i], terms[i])
                                        : std::min(totals[i], terms[i]);
  }
}

template <class T>
void ReduceAs(const ncclComm& c, Operation operation, size_t count, char* out) {
  const auto chunk = [&](int rank) { return reinterpret_cast<const T*>(c.meeting->chunks[rank]); };
  std::vector<T> totals(chunk(0), chunk(0) + count);
  for (int rank = 1; rank < c.ranks; ++rank) Combine(operation, totals, chunk(rank));
  CopyBytes(out, totals.data(), count * sizeof(T));
}

void Reduce(const ncclComm& c, const Terms& terms, size_t count, char* out) {
  if (terms.operation > ncclMin) Unsupported(Cat("the NCCL reduction ", terms.operation));
  if (terms.type != ncclHalf && terms.type != ncclBfloat16) {
    constexpr decltype(&ReduceAs<float>) kByType[] = {
        ReduceAs<int8_t>,  ReduceAs<uint8_t>,  ReduceAs<int32_t>, ReduceAs<uint32_t>,
        ReduceAs<int64_t>, ReduceAs<uint64_t>, nullptr,           ReduceAs<float>,
        ReduceAs<double>};
    return kByType[terms.type](c, terms.operation, count, out);
  }
  const Format format = terms.type == ncclHalf ? Format::kF16 : Format::kBf16;
  std::vector<float> totals(count), next(count);
  ReadNumbers(c.meeting->chunks[0], format, 0, count, totals.data());
  for (int rank = 1; rank < c.ranks; ++rank) {
    ReadNumbers(c.meeting->chunks[rank], format, 0, count, next.data());
    Combine(terms.operation, totals, next.data());
  }
  WriteNumbers(out, format, 0, count, totals.data());
}

// Each rank sends `sent` shares and receives `received`. `take(share, done, count)` is given a run
// of that share of each rank's, `done` bytes into it.
using Take = std::function<void(int share, size_t done, size_t count)>;

Result Exchange(const ncclComm& c, const Terms& terms, const void* from, int sent, void* to,
                int received, const Take& take) {
  const size_t bytes = terms.count * kBytes[terms.type];
  const auto mapped = [&](const void* data, int shares) {
    return !bytes || !data || IsMapped(c.context->device, Address(data), bytes * shares);
  };
  if (!mapped(from, sent) || !mapped(to, received)) {
    SetStickyError(CUDA_ERROR_ILLEGAL_ADDRESS);
    c.meeting->aborted = true;
    return Refuse(ncclUnhandledCudaError, terms.name, ": illegal address");
  }
  const size_t own = std::hash<std::string>()(
      Cat(terms.name, " ", terms.count, " ", terms.type, " ", terms.operation, " ", terms.root));
  c.meeting->terms[c.rank] = own;
  if (!c.Meet()) return ncclRemoteError;
  const bool agreed = std::count(c.meeting->terms, c.meeting->terms + c.ranks, own) == c.ranks;
  if (!c.Meet()) return ncclRemoteError;
  if (!agreed) return Refuse(ncclInvalidUsage, terms.name, ": the ranks' calls differ");
  Log(terms.name);
  for (int share = 0; share < sent; ++share) {
    for (size_t done = 0; done < bytes; done += kChunkBytes) {
      const size_t size = std::min(kChunkBytes, bytes - done);
      if (from)
        std::memcpy(c.meeting->chunks[c.rank], Pointer(Address(from) + share * bytes + done), size);
      if (!c.Meet()) return ncclRemoteError;
      if (to) {
        auto lock = LockDevices();
        take(share, done, size / kBytes[terms.type]);
      }
      if (!c.Meet()) return ncclRemoteError;
    }
  }
  return ncclSuccess;
}

// Between ncclGroupStart and ncclGroupEnd one thread may call for several ranks.
thread_local int group_depth;
thread_local std::vector<std::pair<const ncclComm*, std::function<Result()>>> grouped;

Result Start(const ncclComm* c, const Terms& terms, const void* from, int sent, void* to,
             int received, CUstream stream, Take take) {
  RequireNoCapture(stream, terms.name);
  if (terms.type > ncclBfloat16) Unsupported(Cat("the NCCL type ", terms.type));
  if (terms.root >= c->ranks) return Refuse(ncclInvalidArgument, terms.name, ": no such root");
  if (!IsNullStream(stream) && stream->context != c->context) {
    return Refuse(ncclInvalidUsage, terms.name, ": the stream belongs to another device");
  }
  const auto run = [=, earlier_work = MarkOf(stream)] {
    Finish(earlier_work);
    const OpenDeviceMemory open;
    return Exchange(*c, terms, from, sent, to, received, take);
  };
  if (!group_depth) return run();
  grouped.emplace_back(c, run);
  return ncclSuccess;
}

// With `scatters`, each rank receives the totals of its own share.
Result StartReduction(const ncclComm* c, const Terms& terms, const void* from, void* to,
                      bool scatters, CUstream stream) {
  return Start(c, terms, from, scatters ? c->ranks : 1, to, 1, stream,
               [=](int share, size_t done, size_t count) {
                 if (!scatters || share == c->rank)
                   Reduce(*c, terms, count, static_cast<char*>(to) + done);
               });
}

}  // namespace

SIM_API Result ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}
SIM_API const char* ncclGetErrorString(Result result) {
  return result ? "a failed call" : "no error";
}
SIM_API const char* ncclGetLastError(ncclComm*) { return ""; }

SIM_API Result ncclGetUniqueId(ncclUniqueId* id) {
  std::random_device random;
  Cat("/tf-int64-sim-", getpid(), "-", random(), random(), std::string(sizeof(ncclUniqueId), 0))
      .copy(id->internal, sizeof(ncclUniqueId));
  return ncclSuccess;
}

SIM_API Result ncclCommInitRank(ncclComm** made, int ranks, ncclUniqueId id, int rank) {
  if (rank < 0 || rank >= ranks || ranks > kMaxRanks || !CurrentContext())
    return ncclInvalidArgument;
  const int file = shm_open(id.internal, O_RDWR | O_CREAT, 0600);
  void* shared = file < 0 || ftruncate(file, sizeof(Meeting))
                     ? MAP_FAILED
                     : mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return Refuse(ncclSystemError, "no shared memory for NCCL");
  auto* meeting = static_cast<Meeting*>(shared);
  if (++meeting->joined == ranks) shm_unlink(id.internal);
  *made = new ncclComm{meeting, ranks, rank, CurrentContext()};
  return ncclSuccess;
}

SIM_API Result ncclCommInitRankConfig(ncclComm** made, int ranks, ncclUniqueId id, int rank,
                                      ncclConfig_t*) {
  return ncclCommInitRank(made, ranks, id, rank);
}

SIM_API Result ncclCommCount(ncclComm* c, int* ranks) {
  *ranks = c->ranks;
  return ncclSuccess;
}

SIM_API Result ncclCommUserRank(ncclComm* c, int* rank) {
  *rank = c->rank;
  return ncclSuccess;
}

// They are those of the API for device code, which is not simulated.
SIM_API Result ncclCommQueryProperties(ncclComm*, void*) { return ncclInvalidUsage; }

// Each call has ended when it returns.
SIM_API Result ncclCommGetAsyncError(ncclComm*, Result* error) { return *error = ncclSuccess; }

// A call of this rank may still be waiting, so the memory stays.
SIM_API Result ncclCommAbort(ncclComm* c) {
  c->meeting->aborted = true;
  return ncclSuccess;
}

SIM_API Result ncclCommDestroy(ncclComm* c) {
  munmap(c->meeting, sizeof(Meeting));
  delete c;
  return ncclSuccess;
}

SIM_API Result ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

SIM_API Result ncclGroupEnd() {
  if (!group_depth) return ncclInvalidUsage;
  if (--group_depth || grouped.empty()) return ncclSuccess;
  const auto calls = std::move(grouped);
  std::vector<const ncclComm*> ranks;
  for (const auto& [c, run] : calls) {
    if (!std::count(ranks.begin(), ranks.end(), c)) ranks.push_back(c);
  }
  std::atomic<Result> result{ncclSuccess};
  RunOnThreads(ranks.size(), [&](int worker) {
    for (const auto& [c, run] : calls) {
      if (const Result error = c == ranks[worker] ? run() : ncclSuccess) result = error;
    }
  });
  return result;
}

#define ELEMENTS const void *from, void *to, size_t count, Type type

SIM_API Result ncclAllReduce(ELEMENTS, Operation operation, ncclComm* c, CUstream stream) {
  const Terms terms{__func__, count, type, operation, kEveryRank};
  return StartReduction(c, terms, from, to, false, stream);
}

SIM_API Result ncclReduceScatter(ELEMENTS, Operation operation, ncclComm* c, CUstream stream) {
  const Terms terms{__func__, count, type, operation, kEveryRank};
  return StartReduction(c, terms, from, to, true, stream);
}

SIM_API Result ncclReduce(ELEMENTS, Operation operation, int root, ncclComm* c, CUstream stream) {
  const Terms terms{__func__, count, type, operation, root};
  return StartReduction(c, terms, from, c->rank == root ? to : nullptr, false, stream);
}

SIM_API Result ncclBroadcast(ELEMENTS, int root, ncclComm* c, CUstream stream) {
  return Start(c, {__func__, count, type, ncclSum, root}, c->rank == root ? from : nullptr, 1, to,
               1, stream, [=](int, size_t done, size_t size) {
                 CopyBytes(Pointer(Address(to) + done), c->meeting->chunks[root],
                           size * kBytes[type]);
               });
}

SIM_API Result ncclAllGather(ELEMENTS, ncclComm* c, CUstream stream) {
  return Start(c, {__func__, count, type, ncclSum, kEveryRank}, from, 1, to, c->ranks, stream,
               [=](int, size_t done, size_t size) {
                 for (int other = 0; other < c->ranks; ++other) {
                   CopyBytes(Pointer(Address(to) + other * count * kBytes[type] + done),
                             c->meeting->chunks[other], size * kBytes[type]);
                 }
               });
}
