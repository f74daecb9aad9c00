#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/time.hpp"

namespace detour {

inline constexpr Rank nobody = -1;

/// The ranks from `begin` up to, and without, `end`.
struct Ranks {
    Rank begin = 0;
    Rank end = 0;

    [[nodiscard]] Rank count() const { return std::max<Rank>(end - begin, 0); }
    [[nodiscard]] bool contains(Rank rank) const { return begin <= rank && rank < end; }
    /// The shortest stretch that holds both.
    [[nodiscard]] Ranks joined(Ranks other) const {
        if (count() == 0 || other.count() == 0) return count() == 0 ? other : *this;
        return {.begin = std::min(begin, other.begin), .end = std::max(end, other.end)};
    }
    [[nodiscard]] Ranks within(Ranks other) const {
        return {.begin = std::max(begin, other.begin), .end = std::min(end, other.end)};
    }
};

/// Messages of one size, at most one from each rank and at most one to each.
///
/// One description serves an engine that asks rank by rank and one that asks for many at once.
struct Exchange {
    /// Writes the peers of the ranks from `first` on, `nobody` for those that sit out.
    using Peers = std::function<void(Rank first, std::span<Rank> peers)>;

    Ranks senders;
    Ranks receivers;
    Bytes size = 0;
    Peers targets;
    Peers sources;
    bool all_take_part = false;  ///< No rank in the two ranges sits out.
    /// If set, the i-th sender sends to receiver `(i + rotation) mod count`.
    std::optional<Rank> rotation;

    [[nodiscard]] Rank target(Rank rank) const { return peer(targets, senders, rank); }
    [[nodiscard]] Rank source(Rank rank) const { return peer(sources, receivers, rank); }

    /// The same messages, going the other way.
    [[nodiscard]] Exchange reversed() const {
        Exchange back{receivers, senders, size, sources, targets, all_take_part, rotation};
        if (rotation && *rotation != 0) back.rotation = senders.count() - *rotation;
        return back;
    }

  private:
    static Rank peer(const Peers& peers, Ranks ranks, Rank rank) {
        Rank found = nobody;
        if (ranks.contains(rank)) peers(rank, std::span(&found, 1));
        return found;
    }
};

template <class PeerOf>
Exchange::Peers for_many(const PeerOf& peer_of) {
    return [peer_of](Rank first, std::span<Rank> peers) {
        for (Rank& peer : peers) peer = peer_of(first++);
    };
}

/// An exchange from two functions of a rank, each the other's inverse.
template <class Target, class Source>
Exchange exchange(Ranks senders, const Target& target, Ranks receivers, const Source& source,
                  Bytes size) {
    return {senders, receivers, size, for_many(target), for_many(source), false, std::nullopt};
}

/// The i-th sender sends to the `(i + by) mod count`-th of as many ranks from `first_receiver` on.
inline Exchange rotate(Ranks senders, Rank first_receiver, Rank by, Bytes size) {
    const auto turn = [count = senders.count()](Rank from, Rank to, Rank steps) {
        return [=](Rank rank) {
            const Rank index = rank - from + steps;
            return to + (index >= count ? index - count : index);
        };
    };
    Exchange rotated = exchange(senders, turn(senders.begin, first_receiver, by),
                                {.begin = first_receiver, .end = first_receiver + senders.count()},
                                turn(first_receiver, senders.begin, senders.count() - by), size);
    rotated.all_take_part = true;
    rotated.rotation = by;
    return rotated;
}

/// The i-th sender sends to rank `first_receiver + i * stride`.
inline Exchange spread_out(Ranks senders, Rank first_receiver, Rank stride, Bytes size) {
    const auto target = [=](Rank rank) {
        return first_receiver + ((rank - senders.begin) * stride);
    };
    const auto source = [=](Rank rank) {
        const Rank offset = rank - first_receiver;
        return offset % stride == 0 ? senders.begin + (offset / stride) : nobody;
    };
    return exchange(senders, target, {first_receiver, target(senders.end - 1) + 1}, source, size);
}

/// Each of `count` ranks, a power of two, swaps with the rank that differs from it in `bit`.
inline Exchange swap_across(Rank count, Rank bit, Bytes size) {
    const auto partner = [bit](Rank rank) { return rank ^ bit; };
    Exchange swapped = exchange({0, count}, partner, {0, count}, partner, size);
    swapped.all_take_part = true;
    return swapped;
}

/// A rank posts the receives of all these exchanges, issues their sends without blocking, and
/// then waits for the receives and the sends, each in this order.
using Round = std::vector<Exchange>;

/// Communication in rounds, which are made when asked for: a ring has as many as it has ranks.
struct Pattern {
    std::int64_t rounds = 0;
    std::function<Round(std::int64_t)> round;
};

}  // namespace detour
