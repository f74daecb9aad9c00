#pragma once

#include "engine/replay/roles.hpp"

namespace detour {

/// Where the ways of some consecutive ranks lead, and which wait each of their messages is for.
///
/// Without a receive from any source, two ranks' messages match in the same way whenever they are
/// sent. So they are matched beforehand, and once for all pairs that play the same roles along the
/// same routes.
class Wiring {
  public:
    /// One way of one rank.
    struct Wire {
        static constexpr std::uint32_t unwired = std::numeric_limits<std::uint32_t>::max();

        std::int32_t distance = 0;        ///< From the rank to its peer.
        std::uint32_t matches = unwired;  ///< Where those of the way's ends begin.

        auto operator<=>(const Wire&) const = default;
        [[nodiscard]] bool has_peer() const { return matches != unwired; }
    };

    /// What one end of a message needs to know of the other.
    struct Match {
        Ticket ticket = no_ticket;  ///< Of the peer's wait that needs this end's time.
        const Price* price = nullptr;
    };

    /// None if one of these ranks sends a message that is never received. The roles' prices must
    /// outlive it.
    static std::optional<Wiring> of(const Roles& roles, const Seating& seating,
                                    const Network& network, Ranks ranks);

    /// By way, for the rank at this place among the ranks. Ranks with equal wires share them.
    [[nodiscard]] const Wire* wires(std::size_t place) const {
        return wires_.data() + starts_[place];
    }

    [[nodiscard]] const Match& match(Wire wire, std::uint32_t turn) const {
        return matches_[wire.matches + turn];
    }

  private:
    class Maker;

    std::vector<std::size_t> starts_;
    std::vector<Wire> wires_;
    std::vector<Match> matches_;
};

}  // namespace detour
