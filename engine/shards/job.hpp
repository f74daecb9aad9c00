// A run as shards: each owns some nodes, goes on until all its ranks wait, and exchanges mail.
#pragma once

#include <functional>
#include <string>

#include "engine/outcome.hpp"
#include "engine/shards/post.hpp"

namespace detour {

/// What one shard works with. The shards of one process share the `cores`, and each touches only
/// its own ranks' there. Only the first shard may use the setting's file system, and it alone
/// tells the `progress`.
struct Shard {
    const Setting& setting;
    Post& post;
    Ranks ranks;
    Cores& cores;
    Progress& progress;
};

/// An application on its engine. The outcome does not depend on how it is cut.
struct Job {
    Rank ranks = 1;
    Rank least = 1;     ///< With fewer ranks than this, a thread costs more than it gains.
    Rank piece = 1;     ///< Large shards are made of whole pieces of so many ranks.
    std::string whole;  ///< Why it must stay on one shard, if it must.
    /// Simulates a shard, and returns its ranks' times. What the cores hold is added afterwards.
    std::function<Outcome(const Shard&)> run;
};

/// Adds the time that each of a shard's ranks has lost, up to its finish time in the outcome.
Outcome with_stolen_times(Outcome outcome, const Shard& shard);

/// Into at most so many shards of whole nodes.
Cut cut_of(const Job& job, const NodeModel& model, int shards);

/// On at most `workers` threads.
Outcome run_on_threads(const Job& job, const Setting& setting, int workers, Progress& progress);

/// On a thread for each shard of the cut, whether or not that pays, and with `Post::most_words`.
Outcome run_on_threads(const Job& job, const Setting& setting, Cut cut, std::size_t most_words,
                       Progress& progress);

/// The one shard of this process. The setting's recorded ranks and lags are that shard's.
Outcome run_in_process(const Job& job, const Setting& setting, Post& post, Progress& progress);

}  // namespace detour
