#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "core/progress.hpp"

namespace detour {

/// Threads that work in step. If one throws, all stop and `run` throws that.
class Team {
  public:
    Team(int workers, Progress& progress) : workers_(workers), progress_(&progress) {}

    void run(const std::function<void(int worker)>& work);

    /// Returns when every worker has called it. It spins at first, because a round of messages can
    /// be shorter than the time that the kernel takes to wake a thread. Then it sleeps, so that on
    /// a busy computer the worker that it waits for can have its core.
    void meet();

  private:
    int workers_;
    Progress* progress_;
    alignas(64) std::atomic<int> arrived_{0};
    alignas(64) std::atomic<unsigned> meetings_{0};
    alignas(64) std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable met_;
};

}  // namespace detour
