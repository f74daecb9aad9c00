#pragma once

#include "engine/events/prices.hpp"
#include "engine/replay/roles.hpp"
#include "motifs/mpi/collectives.hpp"

namespace detour {

/// One rank's messages in a collective, or in some of the rounds of a long one.
struct Itinerary {
    /// A round has its receives first. Rounds in which the rank sits out have no moves.
    struct Move {
        const Price* price;  ///< Null for a receive.
        std::int32_t peer;
        bool ends_round;
    };

    static constexpr std::int32_t no_sort = -1;

    std::vector<Move> moves;
    std::int64_t goes_on_in = 0;  ///< The round after these, or 0 if there is none.
    std::int32_t sort = no_sort;  ///< Of the calls that it is for, if it begins with round 0.
    bool has_team = false;
    bool spans_machine = false;
};

/// Those of some consecutive ranks. Programs repeat a few sorts of collectives, so each rank keeps
/// one for each of the most frequent sorts, and one more for all the others.
class Itineraries {
  public:
    Itineraries(const Replay& replay, const Roles& roles, Ranks ranks, const Network& network,
                Prices& prices);

    /// From the first round of a rank's step on.
    Itinerary& of(Rank rank, const RoleStep& step) {
        const std::size_t shelf = std::min<std::size_t>(step.way, shelves_ - 1);
        Itinerary& kept = kept_[(static_cast<std::size_t>(rank - first_) * shelves_) + shelf];
        if (kept.sort != static_cast<std::int32_t>(step.way)) plan(kept, rank, step, 0);
        return kept;
    }

    /// Makes it that of the rounds from `round` on.
    void plan(Itinerary& itinerary, Rank rank, const RoleStep& step, std::int64_t round);

  private:
    const MpiTrace* trace_;
    TracedCollectives collectives_;  ///< Its own, so that threads do not wait for one lock.
    const Network* network_;
    Prices* prices_;
    Rank first_;
    std::size_t shelves_;
    std::vector<Itinerary> kept_;
    Round room_;
};

}  // namespace detour
