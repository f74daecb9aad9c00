#pragma once

#include <map>

#include "motifs/goal/goal.hpp"

namespace detour {

/// Says what is wrong with a schedule that has come to rest with messages or receives left over.
class GoalStall {
  public:
    /// A send of more than `largest_eager` bytes waits for its receive.
    GoalStall(const Goal& goal, Bytes largest_eager) : goal_(goal), largest_eager_(largest_eager) {}

    /// A recv that was posted, or a send whose message has arrived.
    void add_unmatched(Rank rank, std::uint32_t op);

    void require_none() const;

  private:
    /// The first such operation of a rank, and how many it has.
    struct Left {
        std::uint32_t op;
        std::int64_t count;
    };
    using ByRank = std::map<Rank, Left>;

    [[nodiscard]] std::string waits(Rank rank, Left left) const;
    [[nodiscard]] std::string sends(Rank rank, Left left) const;

    const Goal& goal_;
    Bytes largest_eager_;
    ByRank waiting_;
    ByRank sending_;
};

}  // namespace detour
