#pragma once

#include <map>
#include <mutex>

#include "engine/replay/roles.hpp"

namespace detour {

/// Which wait each message of a trace is for.
///
/// Without a receive from any source, two ranks' messages match in the same way whenever they are
/// sent. So they are matched beforehand, and once for all pairs that play the same roles along the
/// same routes, on whichever shard.
class Matches {
  public:
    /// What one end of a message needs to know of the other.
    struct Match {
        Ticket ticket = no_ticket;  ///< Of the peer's wait that needs this end's time.
        const Price* price = nullptr;
    };

    /// All the ways on which a rank sends to one peer, or all on which it receives from it.
    struct Side {
        std::int64_t role = 0;
        std::vector<std::uint32_t> ways;

        auto operator<=>(const Side&) const = default;
    };

    struct Pairing {
        bool near = false;
        Side own;
        Side other;

        auto operator<=>(const Pairing&) const = default;
    };

    /// No match has this place.
    static constexpr std::uint32_t nowhere = std::numeric_limits<std::uint32_t>::max();

    /// The roles must outlive this.
    explicit Matches(const Roles& roles) : roles_(&roles) {}

    /// Where the matches for the own side's ends begin, way after way. `nowhere` if a message is
    /// never received, or there are too many. Any thread may ask.
    std::uint32_t place_of(const Pairing& pairing);

    /// Only once all threads have asked for all their places.
    const Match& operator[](std::uint32_t place) const { return all_[place]; }

  private:
    std::uint32_t add(const Pairing& pairing);

    std::vector<Match> all_;
    const Roles* roles_;
    std::mutex mutex_;
    std::map<Pairing, std::uint32_t> places_;
};

}  // namespace detour
