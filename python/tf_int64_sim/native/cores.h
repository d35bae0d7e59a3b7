// The host's threads that run a kernel or a library call.
#pragma once

#include <functional>

namespace sim {

int Cores();

// Calls `work(0)` to `work(workers - 1)` side by side.
void RunOnThreads(int workers, const std::function<void(int)>& work);
// The same for the holder of the devices' lock, whose workers never wait for one another. They
// form a team, which `PauseTeam` can stop.
void RunOnCores(int workers, const std::function<void(int)>& work);

// Waits until every other member of this thread's team has called this too, or has finished. One
// of them then calls `alone`, and all go on. A thread outside a team just calls it.
void PauseTeam(void (*alone)());

}  // namespace sim
