#include "library_call.h"

#include <algorithm>

#include "cores.h"
#include "graph.h"
#include "machine.h"
#include "numeric.h"

namespace sim {

int RunLibraryCall(const char* name, CUstream stream, const Statuses& statuses,
                   const std::function<void()>& body) {
  if (CheckStream(stream)) return statuses[Refusal::kFailed];
  if (RunsLater(stream)) {
    Submit(stream, CU_GRAPH_NODE_TYPE_KERNEL, [=](CUstream later) {
      return RunLibraryCall(name, later, statuses, body) ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
    });
    return 0;
  }
  auto lock = LockDevices();
  Log(name);
  if (settings().skips_kernels || settings().counts) return 0;
  try {
    body();
    return 0;
  } catch (const Refusal& refusal) {
    return Refuse(statuses[refusal.kind], name, ": ", refusal.reason);
  }
}

void ShareBatch(int64_t batch, const std::function<void(int64_t, int64_t)>& work) {
  const int workers = std::clamp<int64_t>(batch, 1, Cores());
  RunOnCores(workers,
             [&](int worker) { work(batch * worker / workers, batch * (worker + 1) / workers); });
}

}  // namespace sim
