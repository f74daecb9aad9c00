#pragma once

#include <functional>
#include <vector>

#include "engine/events/courier.hpp"
#include "engine/shards/job.hpp"

namespace detour {

/// Takes a shard's scripts through their outputs. A shard tells the first one when all its ranks
/// have come to an output. When all shards have, that one writes, and tells them when this ends.
class ScriptOutputs {
  public:
    /// A rank that has come to an output.
    struct Writer {
        Rank rank;
        Bytes size;
        bool asynchronous;
    };

    /// What it needs of the engine.
    struct Hooks {
        std::function<Picoseconds&(Rank)> clock;
        std::function<void(Rank)> make_ready;
    };

    ScriptOutputs(const Shard& shard, Courier& courier, Hooks hooks);

    /// Tells whether the rank can go on. If not, it is made ready when it can.
    bool join(Writer writer);

    /// Takes a letter of the kind `handed_in` or `written`.
    void read(Courier::Letter letter, const Bag& bag, std::size_t& place);

    /// The end of the latest write that this shard has heard of.
    [[nodiscard]] Picoseconds ends() const { return writing_.ends; }

  private:
    /// All of a shard's ranks have come to an output.
    struct HandedIn {
        Picoseconds ready;
        Bytes size;
        bool asynchronous;
    };

    struct Written {
        Picoseconds ends;
        bool asynchronous;
    };

    void hand_in(Writer writer);
    void count_in(HandedIn shard);
    void end(Written written);

    [[nodiscard]] std::size_t index(Rank rank) const {
        return static_cast<std::size_t>(rank - own_.begin);
    }

    const Setting& setting_;
    const Post& post_;
    Ranks own_;
    Courier& courier_;
    Hooks hooks_;
    std::vector<bool> is_in_;  ///< Whether a rank has come to the output whose end is not known.
    Rank writers_ = 0;
    int shards_in_ = 0;
    std::vector<Writer> early_;  ///< They have come to the next before all have to the last.
    Writing writing_;
};

}  // namespace detour
