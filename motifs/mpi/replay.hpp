#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "motifs/patterns/library.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

/// One MPI call of a traced program, after the computation that came before it.
struct TracedCall {
    enum Kind : std::uint8_t { compute, isend, irecv, wait, first_collective };

    std::int64_t kind;
    Picoseconds compute_before;
    std::int64_t peer;  ///< A rank of the world; for a collective, the root's place in its group.
    std::int64_t tag;
    Bytes size;
    std::int64_t communicator;
    std::int64_t request;
    std::int64_t line;
    std::int64_t mode;
};

struct MpiTrace {
    std::vector<TracedCall> calls;  ///< Rank after rank.
    std::vector<std::int64_t> starts;
    std::vector<std::vector<Rank>> communicators;
    std::vector<std::string> files;

    /// From whole numbers: the counts of ranks and communicators, the starts, each communicator's
    /// size and members, and then the calls. Both engines get traces in this form.
    static MpiTrace unpack(std::span<const std::int64_t> packed, std::vector<std::string> files);
};

struct ReplayOptions {
    bool point_to_point = true;
    bool collectives = true;
    std::map<std::string, std::string>
        algorithms;  ///< By operation. The library chooses the others.
    Lowering lowering;
};

/// Replays a trace on a multiple of its ranks. Each copy keeps its messages and its smaller
/// communicators to itself, and collectives on all of the trace's ranks span all copies.
Scripts replay(MpiTrace trace, Rank ranks, const ReplayOptions& options);

}  // namespace detour
