#pragma once

#include "engine/shards/job.hpp"
#include "motifs/patterns/program.hpp"

namespace detour {

/// Advances all ranks of a program round by round over flat arrays. Both arguments must outlive it.
Job job_of(const Program& program, const Setting& setting);

/// The memory that a program's run takes.
double lockstep_bytes(const Setting& setting, const Program& program);

}  // namespace detour
