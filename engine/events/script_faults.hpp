#pragma once

#include <array>

#include "engine/shards/post.hpp"
#include "ranks/script_rank.hpp"

namespace detour {

/// What is left over on a shard when no script can go on.
class ScriptFaults {
  public:
    /// Both are told in the order of the ranks.
    void waits(Rank rank, std::int64_t line, Awaited awaited);
    void never_receives(Rank rank, Rank sender, std::int64_t line);

    /// All shards call this together, and all throw the same error.
    [[noreturn]] void report(const Scripts& scripts, Post& post) const;

  private:
    static constexpr Rank most_named = 4;

    struct Waiter {
        Rank rank;
        std::int64_t line;
        Awaited awaited;
    };

    Rank waiting_ = 0;
    std::array<Waiter, most_named> first_waiters_{};
    Rank receiver_ = nobody;  ///< Of the first message that is never received.
    Rank sender_ = nobody;
    std::int64_t line_ = 0;
};

}  // namespace detour
