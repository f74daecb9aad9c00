#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "node/cores.hpp"
#include "ranks/task_event.hpp"

namespace detour {

/// Tasks that have started on one node's cores, and may meet detours. To find one's end takes
/// several loads that miss the cache. Found together, the ends wait for those loads together.
class DelayedTasks {
  public:
    struct Task {
        TaskId id;
        Picoseconds start;
        Picoseconds work;
        std::int32_t core;
        bool sends;
    };

    /// `first` is the rank of the node's first core.
    DelayedTasks(Cores& cores, Rank first) : cores_(&cores), first_(first) {}

    /// Leaves the task to the caller if it meets no detour, or if there is no room.
    bool take(const Task& task) {
        const Picoseconds free = *cores_->free_until(first_ + task.core) - task.start;
        if (task.work <= free || task.work == 0 || count_ == room) return false;
        due_ = std::min(due_, within_limit(later(task.start, task.work)));
        tasks_[count_++] = task;
        return true;
    }

    /// None of them ends before this.
    [[nodiscard]] Picoseconds due() const { return due_; }

    /// Calls `ends(task, time)` for each, and forgets them.
    template <class Ends>
    void finish(Ends ends) {
        due_ = never;
        std::span rest = std::span(tasks_).first(std::exchange(count_, 0));
        while (!rest.empty()) {
            // The cores take one length of work at a time, and a graph has few.
            const std::span others = std::ranges::partition(
                rest, [work = rest.front().work](const Task& task) { return task.work == work; });
            finish_alike(rest.first(rest.size() - others.size()), ends);
            rest = others;
        }
    }

  private:
    static constexpr std::size_t room = 64;

    template <class Ends>
    void finish_alike(std::span<const Task> alike, Ends ends) {
        std::array<std::uint16_t, room> lanes;
        std::array<Picoseconds, room> times;
        for (std::size_t i = 0; i < alike.size(); ++i) {
            lanes[i] = static_cast<std::uint16_t>(alike[i].core);
            times[i] = alike[i].start;
        }
        cores_->finish_all(first_, std::span(lanes).first(alike.size()), times, alike.front().work,
                           Activity::compute);
        for (std::size_t i = 0; i < alike.size(); ++i) ends(alike[i], times[i]);
    }

    Cores* cores_;
    Rank first_;
    std::array<Task, room> tasks_;
    std::size_t count_ = 0;
    Picoseconds due_ = never;
};

}  // namespace detour
