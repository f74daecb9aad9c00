#pragma once

#include <vector>

#include "core/time.hpp"

namespace detour {

/// What a node has done.
struct TaskTally {
    std::int64_t tasks = 0;         ///< On application cores and the accelerator.
    std::vector<Picoseconds> work;  ///< Without detours: each core's, and then the accelerator's.
    /// If it is recorded: rows of core, step, the task's number, start and end. The accelerator
    /// counts as the core after the last.
    std::vector<std::int64_t> timeline;
};

}  // namespace detour
