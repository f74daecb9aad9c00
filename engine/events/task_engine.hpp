#pragma once

#include "engine/outcome.hpp"
#include "ranks/task_runtime.hpp"

namespace detour {

/// Runs the nodes' runtimes in the order of time, on one thread, and appends each one's tally.
Outcome run_tasks(const TaskProgram& program, const Setting& setting, Progress& progress,
                  std::vector<TaskTally>& tallies);

}  // namespace detour
