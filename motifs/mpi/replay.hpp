#pragma once

#include <map>
#include <string>

#include "motifs/mpi/trace.hpp"
#include "motifs/patterns/library.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

struct ReplayOptions {
    bool point_to_point = true;
    bool collectives = true;
    /// By operation. The library chooses the others.
    std::map<std::string, std::string> algorithms;
    Lowering lowering;
};

/// Replays a trace on the `ranks` that it has been grown to.
Scripts replay(MpiTrace trace, Rank ranks, const ReplayOptions& options);

}  // namespace detour
