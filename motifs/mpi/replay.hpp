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

/// A trace that has been grown to a machine, and how it is to be replayed.
class Replay {
  public:
    Replay(MpiTrace trace, ReplayOptions options);

    [[nodiscard]] const MpiTrace& trace() const { return trace_; }
    [[nodiscard]] const ReplayOptions& options() const { return options_; }

    /// That of its point-to-point messages.
    [[nodiscard]] Crowd crowd() const { return crowd_; }

  private:
    MpiTrace trace_;
    ReplayOptions options_;
    Crowd crowd_;
};

/// Replays a trace on the `ranks` that it has been grown to.
Scripts replay(MpiTrace trace, Rank ranks, const ReplayOptions& options);

}  // namespace detour
