#pragma once

#include <mutex>

#include "motifs/mpi/replay.hpp"
#include "motifs/patterns/collectives.hpp"
#include "motifs/patterns/rounds.hpp"

namespace detour {

/// Turns a trace's collectives into messages. Any thread may ask.
class TracedCollectives {
  public:
    struct Lowered {
        Rounds rounds;
        Rank block;  ///< Of its `Rooting`.
    };

    /// One rank's part in one call.
    struct Part {
        std::shared_ptr<const Lowered> lowered;
        Seating::Team team;
        Rooting rooting;

        [[nodiscard]] std::int64_t rounds() const { return lowered->rounds.count(); }

        /// The rank's own in the rounds, where the root's is 0.
        [[nodiscard]] Rank place() const { return rooting.place_of(team.own); }
        [[nodiscard]] Rank rank_at(Rank place) const {
            return team.members[static_cast<std::size_t>(rooting.rank_at(place))];
        }

        /// Makes `ops` those of round `k`. They copy `like`, and use odd requests.
        void fill(std::vector<Op>& ops, std::int64_t k, const Op& like) const;
    };

    /// Both must outlive this.
    TracedCollectives(const MpiTrace& trace, const ReplayOptions& options);

    [[nodiscard]] Part part_in(const Seating::Team& team, const TracedCall& call) const;

  private:
    /// The kind of a collective, its agreed size and the number of its ranks.
    using Sort = std::array<std::int64_t, 3>;

    [[nodiscard]] Rank members_per_node(std::span<const Rank> members) const;
    [[nodiscard]] Pattern shared(const Pattern& pattern, const Sort& sort, Rank together) const;
    [[nodiscard]] Lowered lowered(const TracedCall& call, const Sort& sort, Rank together) const;

    const MpiTrace* trace_;
    const ReplayOptions* options_;
    std::map<Sort, Rank> callers_;  ///< How many ranks make such a call.
    mutable std::mutex mutex_;
    mutable std::map<const Rank*, Rank> together_;  ///< `members_per_node`, by team.
    mutable std::map<std::tuple<Sort, Bytes, Rank>, std::shared_ptr<const Lowered>> lowered_;
};

}  // namespace detour
