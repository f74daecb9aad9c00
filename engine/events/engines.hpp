// The engines for applications that have no rounds.
#pragma once

#include "engine/outcome.hpp"
#include "motifs/goal/goal.hpp"
#include "ranks/task_runtime.hpp"

namespace detour {

/// Runs each rank's script until it has to wait, on one thread. Unless they are `ordered`, the
/// order in which ranks take turns changes nothing, so there is no event queue.
Outcome run_scripts(const Scripts& scripts, const Setting& setting, Progress& progress);

/// Simulates a GOAL graph event by event, on one thread.
Outcome run_goal(const Goal& goal, const Setting& setting, Progress& progress);

/// Runs the nodes' runtimes in the order of time, on one thread, and appends each one's tally.
Outcome run_tasks(const TaskProgram& program, const Setting& setting, Progress& progress,
                  std::vector<TaskTally>& tallies);

}  // namespace detour
