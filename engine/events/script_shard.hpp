// Runs scripts in the middle of another engine's run, on that engine's clocks.
//
// Each shard keeps one `ScriptShard` for the whole run. For a wavefront, all shards then call
//
//     script_shard.run(wavefront_scripts(wavefront, ranks, key, iteration), clocks, part);
//
// together, where `key` is `phase_key(compute_key(seed), the phase's index)`.
#pragma once

#include <memory>
#include <span>

#include "engine/shards/job.hpp"
#include "motifs/patterns/script.hpp"
#include "network/jitter.hpp"

namespace detour {

/// From when each of a shard's ranks, and each of its ports, is free. None may be left out, and the
/// first element is that of the shard's first rank.
struct Clocks {
    std::span<Picoseconds> cpu;
    std::span<Picoseconds> send_port;
    std::span<Picoseconds> receive_port;
};

/// The progress of the whole run before some scripts, and after them.
struct PartOfRun {
    double from = 0;
    double to = 1;
};

class ScriptShard {
  public:
    /// The shard's cores must be started before `run`. What it names, and `jitter`, must outlive
    /// this.
    ScriptShard(const Shard& shard, Jitter& jitter);
    ScriptShard(const ScriptShard&) = delete;
    ScriptShard& operator=(const ScriptShard&) = delete;
    ~ScriptShard();

    /// Moves the clocks on to the scripts' ends, and returns when the shard's slowest rank ends
    /// each iteration. It exchanges mail until all shards have come to their ends, so the bags to
    /// send must be empty before, as they are afterwards. Its queues are kept for the next call.
    std::vector<Picoseconds> run(const Scripts& scripts, Clocks clocks, PartOfRun part);

  private:
    class Engine;

    std::unique_ptr<Engine> engine_;
};

}  // namespace detour
