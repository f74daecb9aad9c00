// What is kept of the work on a rank's core.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/time.hpp"

namespace detour {

enum class Activity : std::uint8_t { compute, send, receive };

/// A message, as the work at one of its ends knows it.
struct Parcel {
    Rank peer = -1;  ///< The rank at the other end, if that is known.
    Bytes size = 0;
    /// The same at both ends. One rank's messages to another that share it are taken in order.
    std::int64_t label = -1;

    [[nodiscard]] bool exists() const { return label >= 0; }
};

/// One piece of CPU work in a timeline.
struct Span {
    Rank rank;
    Activity activity;
    Picoseconds start;
    Picoseconds end;
    Picoseconds work;
    Parcel parcel{};
};

/// What keeps each of some consecutive ranks from its next message, apart from waiting for others.
class Lags {
  public:
    struct Lag {
        Picoseconds busy = 0;     ///< In computations, and in detours that hit its messages.
        Picoseconds longest = 0;  ///< The most that detours added to one piece, on any thread.
    };

    Lags(Rank first, Rank count) : first_(first), lags_(static_cast<std::size_t>(count)) {}

    /// A computation took so long, on all the rank's threads together.
    void computed(Rank rank, Picoseconds took) { of(rank).busy += took; }

    void held_up(Rank rank, Activity activity, Picoseconds by) {
        Lag& lag = of(rank);
        lag.longest = std::max(lag.longest, by);
        if (activity != Activity::compute) lag.busy += by;
    }

    Lag& of(Rank rank) { return lags_[static_cast<std::size_t>(rank - first_)]; }
    [[nodiscard]] const std::vector<Lag>& all() const { return lags_; }

  private:
    Rank first_;
    std::vector<Lag> lags_;
};

}  // namespace detour
