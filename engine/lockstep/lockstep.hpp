#pragma once

#include "core/progress.hpp"
#include "engine/outcome.hpp"
#include "motifs/patterns/program.hpp"
#include "node/node_model.hpp"

namespace detour {

/// False for a program with a wavefront, which keeps few ranks busy in any one round.
bool fits_lockstep(const Program& program);

/// Advances all ranks of a program round by round over flat arrays. The outcome does not depend
/// on `workers`, which is an upper bound: a small machine is faster on one thread.
Outcome run_in_lockstep(const Program& program, const Setting& setting, int workers,
                        Progress& progress);

/// The memory that a program's run takes.
double lockstep_bytes(const Setting& setting, const Program& program);

}  // namespace detour
