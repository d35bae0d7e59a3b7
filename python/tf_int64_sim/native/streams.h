// When a stream's work runs: at once or, on a machine that defers it, when something waits for it.
//
// Deferred work runs as late as CUDA allows, and only as far as the wait requires. So a program
// that leaves out a wait gets the stale values that a device might give it.
//
// None of this may be called with the devices' lock held.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <mutex>

#include "machine.h"

namespace sim {

// It holds copies of all that it needs from the host.
using Work = std::function<CUresult(CUstream)>;

struct Backlog;
// The point that a stream had reached.
struct Mark {
  std::shared_ptr<Backlog> backlog;
  uint64_t count = 0;
};

// False within work that is running, whose own calls then run at once.
bool IsDeferring();

// The error of deferred work is sticky, like a kernel's fault.
CUresult Enqueue(CUstream stream, Work work);
Mark MarkOf(CUstream stream);
// The stream's later work runs after the marked work.
void OrderAfter(CUstream stream, const Mark& mark);

// Each returns the sticky error.
CUresult Finish(const Mark& mark);
inline CUresult Finish(CUstream stream) { return Finish(MarkOf(stream)); }
// The streams of one context or, given null, of all.
CUresult FinishContext(CUcontext context);

void DestroyStream(CUstream stream);

}  // namespace sim

// Several threads may record one event at once, and wait for it.
struct CUevent_st {
  struct Record {
    sim::Mark mark;
    std::shared_ptr<double> time;  // Null until the event is first recorded.
    CUgraph capture = nullptr;     // If it was recorded in one, in place of the others.
  };

  Record last() const {
    std::lock_guard lock(mutex_);
    return last_;
  }
  void Set(Record record) {
    std::lock_guard lock(mutex_);
    last_ = std::move(record);
  }

 private:
  mutable std::mutex mutex_;
  Record last_;
};
