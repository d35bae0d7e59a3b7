#include "streams.h"

#include <deque>
#include <map>
#include <utility>

#include "memory.h"

namespace sim {

struct Backlog {
  CUstream stream;  // Null for a context's null stream.
  CUcontext context;
  std::deque<Work> waiting{};
  uint64_t finished = 0, given = 0;
  double milliseconds = 0;  // The made-up clock, whichever thread runs the work.
};

namespace {

struct Backlogs {
  std::recursive_mutex mutex;
  std::map<std::pair<CUcontext, CUstream>, std::shared_ptr<Backlog>> all;
};

Backlogs& backlogs() {
  static auto* one = new Backlogs;
  return *one;
}

thread_local int running_depth;

std::shared_ptr<Backlog> BacklogOf(CUstream stream) {
  if (IsNullStream(stream)) stream = nullptr;
  const CUcontext context = stream             ? stream->context
                            : CurrentContext() ? CurrentContext()
                                               : PrimaryContext(0);
  auto& backlog = backlogs().all[{context, stream}];
  if (!backlog) backlog.reset(new Backlog{stream, context});
  return backlog;
}

void Append(Backlog& backlog, Work work) {
  backlog.waiting.push_back(std::move(work));
  ++backlog.given;
}

void AppendWait(Backlog& backlog, const Mark& mark) {
  if (!mark.backlog || mark.backlog->finished >= mark.count) return;
  Append(backlog, [mark](CUstream) { return Finish(mark); });
}

// The null stream takes turns with the streams of its context that were not made non-blocking.
std::shared_ptr<Backlog> TakeTurn(CUstream stream) {
  const auto own = BacklogOf(stream);
  if (own->stream && !own->stream->blocks) return own;
  for (const auto& [unused, other] : backlogs().all) {
    const bool takes_turns = own->stream ? !other->stream : other->stream && other->stream->blocks;
    if (takes_turns && other->context == own->context) AppendWait(*own, {other, other->given});
  }
  return own;
}

void RunUpTo(Backlog& backlog, uint64_t count) {
  const OpenDeviceMemory open;
  const CUcontext callers_context = std::exchange(CurrentContext(), backlog.context);
  const double callers_clock = std::exchange(ClockMilliseconds(), backlog.milliseconds);
  ++running_depth;
  for (; backlog.finished < count; ++backlog.finished) {
    const Work work = std::move(backlog.waiting.front());
    backlog.waiting.pop_front();
    const CUresult error = work(backlog.stream);
    if (error && !StickyError()) SetStickyError(error);
  }
  --running_depth;
  backlog.milliseconds = std::exchange(ClockMilliseconds(), callers_clock);
  CurrentContext() = callers_context;
}

}  // namespace

bool IsDeferring() { return settings().defers && !running_depth; }

CUresult Enqueue(CUstream stream, Work work) {
  if (!IsDeferring()) return work(stream);
  std::lock_guard lock(backlogs().mutex);
  Append(*TakeTurn(stream), std::move(work));
  return StickyError();
}

Mark MarkOf(CUstream stream) {
  if (!IsDeferring()) return {};
  std::lock_guard lock(backlogs().mutex);
  const auto backlog = TakeTurn(stream);
  return {backlog, backlog->given};
}

void OrderAfter(CUstream stream, const Mark& mark) {
  if (!IsDeferring()) return;
  std::lock_guard lock(backlogs().mutex);
  AppendWait(*BacklogOf(stream), mark);
}

CUresult Finish(const Mark& mark) {
  if (!mark.backlog) return StickyError();
  std::lock_guard lock(backlogs().mutex);
  if (mark.backlog->finished < mark.count) RunUpTo(*mark.backlog, mark.count);
  return StickyError();
}

CUresult FinishContext(CUcontext context) {
  if (!IsDeferring()) return StickyError();
  std::lock_guard lock(backlogs().mutex);
  for (const auto& [unused, backlog] : backlogs().all) {
    if (!context || backlog->context == context) Finish(Mark{backlog, backlog->given});
  }
  return StickyError();
}

void DestroyStream(CUstream stream) {
  Finish(stream);
  std::lock_guard lock(backlogs().mutex);
  backlogs().all.erase({stream->context, stream});
  delete stream;
}

}  // namespace sim
