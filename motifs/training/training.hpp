#pragma once

#include "motifs/patterns/program.hpp"

namespace detour {

/// The phases of one step of a training job. The first line is such as "training pipeline=8
/// microbatches=16". The others are "forward", "backward" and "optimizer" with a time, each given
/// once or for every stage. Ranks count through the tensor group, then the replicas, and then the
/// stages, so that a stage is a stretch of ranks and the job runs in lockstep.
std::vector<Phase> training_phases(Rank ranks, const std::vector<std::string>& lines,
                                   const Lowering& lowering);

}  // namespace detour
