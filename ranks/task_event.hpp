#pragma once

#include "core/time.hpp"

namespace detour {

/// A task's place in its node's program order, counted through all steps.
using TaskId = std::int64_t;
constexpr TaskId most_tasks_a_node = TaskId{1} << 43;

/// One number that sorts like the pair, but without a branch. Neither may be negative.
inline Wide sort_key(std::int64_t first, std::int64_t then) {
    return (Wide{first} << 64) | static_cast<std::uint64_t>(then);
}

/// Something that happens to a task. Events compare in one step: by time, then by task.
class TaskEvent {
  public:
    enum Kind : std::uint8_t { start, ready, end, fence };

    TaskEvent() = default;
    TaskEvent(Picoseconds time, TaskId task, Kind kind, std::int32_t lane = 0)
        : time_(time), bits_((task << task_shift) | (kind << kind_shift) | lane) {}

    [[nodiscard]] Picoseconds time() const { return time_; }
    [[nodiscard]] TaskId task() const { return bits_ >> task_shift; }
    [[nodiscard]] Kind kind() const { return static_cast<Kind>((bits_ >> kind_shift) & 3); }
    [[nodiscard]] std::int32_t lane() const {
        return static_cast<std::int32_t>(bits_ & ((1 << kind_shift) - 1));
    }
    bool operator<(const TaskEvent& other) const {
        return sort_key(time_, bits_) < sort_key(other.time_, other.bits_);
    }

  private:
    static constexpr int kind_shift = 17;
    static constexpr int task_shift = 19;
    static_assert(most_tasks_a_node <= never >> task_shift);

    Picoseconds time_ = 0;
    std::int64_t bits_ = 0;
};

}  // namespace detour
