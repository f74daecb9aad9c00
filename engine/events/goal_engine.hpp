#pragma once

#include "engine/outcome.hpp"
#include "motifs/goal/goal.hpp"

namespace detour {

/// Simulates a GOAL graph event by event, on one thread.
Outcome run_goal(const Goal& goal, const Setting& setting, Progress& progress);

}  // namespace detour
