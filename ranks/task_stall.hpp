#pragma once

#include <span>
#include <string>

#include "ranks/task_runtime.hpp"

namespace detour {

/// Why the runtimes of all nodes, with nothing left to happen, are not all done.
std::string explain_stall(const TaskProgram& program, std::span<const TaskRuntime> nodes);

}  // namespace detour
