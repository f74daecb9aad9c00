// The engines for applications that have no rounds.
#pragma once

#include "engine/shards/job.hpp"
#include "motifs/goal/goal.hpp"
#include "ranks/task_runtime.hpp"

namespace detour {

/// Runs each rank's script until it has to wait. Unless they are `ordered`, the order in which
/// ranks take turns changes nothing, so there is no event queue. The job keeps the traces
/// that it compiles, so it is for one setting.
Job job_of(const Scripts& scripts);

/// Simulates a GOAL graph event by event, on one thread.
Outcome run_goal(const Goal& goal, const Setting& setting, Progress& progress);

/// Runs each node's runtime as far as no letter that is still to be sent can reach it.
Job job_of(const TaskProgram& program, const Network& network);

}  // namespace detour
