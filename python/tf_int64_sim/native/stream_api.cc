// The driver API's streams and events.
#include <cuda.h>

#include "graph.h"
#include "machine.h"
#include "streams.h"

using namespace sim;

static void NoteWait() {
  if (settings().counts) Log("wait");
}

SIM_API CUresult cuCtxSynchronize() {
  NoteWait();
  if (CUresult error = CheckStream(nullptr)) return error;
  return FinishContext(CurrentContext());
}

SIM_API CUresult cuStreamSynchronize(CUstream stream) {
  NoteWait();
  return Finish(stream);
}

SIM_API CUresult cuEventSynchronize(CUevent event) {
  NoteWait();
  return Finish(event->last().mark);
}

// A program that polls, or that is called back, waits too.
SIM_API CUresult cuStreamQuery(CUstream stream) { return Finish(stream); }
SIM_API CUresult cuEventQuery(CUevent event) { return Finish(event->last().mark); }

SIM_API CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  RequireNoCapture(stream, __func__);
  if (CUresult error = Finish(stream)) return error;
  function(argument);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  const CUevent_st::Record record = event->last();
  if (record.capture) return JoinCapture(stream, record.capture);
  OrderAfter(stream, record.mark);
  return StickyError();
}

SIM_API CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  if (CUresult error = CheckStream(nullptr)) return error;
  *stream = new CUstream_st{CurrentContext(), !(flags & CU_STREAM_NON_BLOCKING)};
  return CUDA_SUCCESS;
}

SIM_API CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

SIM_API CUresult cuStreamDestroy(CUstream stream) {
  DestroyStream(stream);
  return CUDA_SUCCESS;
}

SIM_API CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = IsCapturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

SIM_API CUresult cuEventRecord(CUevent event, CUstream stream) {
  if (IsCapturing(stream)) {
    event->Set({{}, nullptr, stream->capture});
    return CUDA_SUCCESS;
  }
  const auto time = std::make_shared<double>();
  Enqueue(stream, [time](CUstream) {
    *time = ClockMilliseconds() += 0.001;
    return CUDA_SUCCESS;
  });
  event->Set({MarkOf(stream), time});
  return StickyError();
}

SIM_API CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const CUevent_st::Record first = start->last(), second = end->last();
  if (!first.time || !second.time) return CUDA_ERROR_INVALID_HANDLE;
  Finish(first.mark);
  Finish(second.mark);
  *milliseconds = *second.time - *first.time;
  return StickyError();
}
