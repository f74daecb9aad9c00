#pragma once

#include "engine/replay/matches.hpp"

namespace detour {

/// Where the ways of some consecutive ranks lead.
class Wiring {
  public:
    /// One way of one rank.
    struct Wire {
        std::int32_t distance = 0;                 ///< From the rank to its peer.
        std::uint32_t matches = Matches::nowhere;  ///< Where those of the way's ends begin.

        auto operator<=>(const Wire&) const = default;
        [[nodiscard]] bool has_peer() const { return matches != Matches::nowhere; }
    };

    /// None if one of these ranks sends a message that is never received.
    static std::optional<Wiring> of(const Roles& roles, Matches& matches, const Seating& seating,
                                    const Network& network, Ranks ranks);

    /// By way, for the rank at this place among the ranks. Ranks with equal wires share them.
    [[nodiscard]] const Wire* wires(std::size_t place) const {
        return wires_.data() + starts_[place];
    }

  private:
    class Maker;

    std::vector<std::size_t> starts_;
    std::vector<Wire> wires_;
};

}  // namespace detour
