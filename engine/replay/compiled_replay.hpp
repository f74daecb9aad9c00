// Replays traces whose ranks need not act in the order of time, with the times that their scripts
// give. Each role is compiled once, and its messages are matched beforehand.
#pragma once

#include "engine/replay/repertoire.hpp"
#include "engine/shards/job.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

/// Whether the scripts replay traces, and each role has enough players to repay compiling it.
bool repays_compiling(const Scripts& scripts);

struct CompiledRun {
    enum Ending : std::uint8_t {
        done,
        refused,  ///< Nothing has been simulated.
        stuck     ///< It deadlocks, or a message is never received. The scripts can say where.
    };

    Ending ending = done;  ///< The same on all shards.
    Outcome outcome{};     ///< The finish times, and the iterations' ends.
};

/// All shards call this together, with their cores started.
CompiledRun replay_compiled(const Scripts& scripts, Repertoire& repertoire, const Shard& shard);

}  // namespace detour
