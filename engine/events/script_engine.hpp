#pragma once

#include "engine/outcome.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

/// Runs each rank's script until it has to wait, on one thread. Without wildcards the order in
/// which ranks take turns changes nothing, so there is no event queue.
Outcome run_scripts(const Scripts& scripts, const Setting& setting, Progress& progress);

}  // namespace detour
