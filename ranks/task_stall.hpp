#pragma once

#include <span>
#include <string>
#include <vector>

#include "ranks/task_runtime.hpp"

namespace detour {

/// How far a node has come, once nothing is left to happen.
struct Standstill {
    TaskId oldest = 0;        ///< The first task that has not ended.
    std::vector<bool> ended;  ///< For each task in the window, from that one on.

    [[nodiscard]] bool done() const { return ended.empty(); }
    [[nodiscard]] TaskId next() const { return oldest + std::ssize(ended); }
    [[nodiscard]] bool has_ended(TaskId task) const {
        return task < oldest || (task < next() && ended[static_cast<std::size_t>(task - oldest)]);
    }
};

/// Why the nodes of a machine are not all done.
std::string explain_stall(const TaskProgram& program, std::span<const Standstill> nodes);

}  // namespace detour
