#include "cores.h"

#include <sched.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace sim {
namespace {

class Team {
 public:
  explicit Team(int members) : running_(members) {}

  void Pause(void (*alone)()) {
    std::unique_lock lock(mutex_);
    const int round = round_;
    ++paused_;
    changed_.wait(lock, [&] { return round_ != round || paused_ == running_; });
    if (round_ != round) return;
    alone();
    paused_ = 0;
    ++round_;
    changed_.notify_all();
  }

  void Leave() {
    std::lock_guard lock(mutex_);
    --running_;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int running_, paused_ = 0, round_ = 0;
};

thread_local Team* own_team;

}  // namespace

int Cores() {
  static const int cores = [] {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
  }();
  return cores;
}

void RunOnThreads(int workers, const std::function<void(int)>& work) {
  std::vector<std::thread> helpers;
  for (int worker = 1; worker < workers; ++worker) helpers.emplace_back(work, worker);
  work(0);
  for (std::thread& helper : helpers) helper.join();
}

void RunOnCores(int workers, const std::function<void(int)>& work) {
  struct Membership {
    explicit Membership(Team& team) { own_team = &team; }
    ~Membership() {
      own_team->Leave();
      own_team = nullptr;
    }
  };
  Team team(workers);
  RunOnThreads(workers, [&](int worker) {
    const Membership membership(team);
    work(worker);
  });
}

void PauseTeam(void (*alone)()) {
  if (own_team) {
    own_team->Pause(alone);
  } else {
    alone();
  }
}

}  // namespace sim
