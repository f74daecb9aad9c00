#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "network/message_cost.hpp"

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

/// A rank, and the one that it sends to or receives from.
struct Link {
    Rank rank;
    Rank peer;
};

/// The most ranks that an exchange lists at once.
inline constexpr Rank most_listed = 512;

/// Messages of one size, at most one from each rank and at most one to each.
///
/// One description serves an engine that asks rank by rank and one that asks for many at once.
struct Exchange {
    /// Writes the peers of the ranks from `first` on, `nobody` for those that sit out.
    using Peers = std::function<void(Rank first, std::span<Rank> peers)>;
    /// Writes the places among some ranks of those that take part, and returns how many they are.
    /// Each one's peer goes to its place in `peers`.
    using List = std::function<std::size_t(Ranks ranks, std::uint16_t* places, Rank* peers)>;

    Ranks senders;
    Ranks receivers;
    Bytes size = 0;
    Peers targets;
    Peers sources;
    Traffic traffic{};

    // The rest only makes engines faster, and may be left out.
    bool all_take_part = false;  ///< No rank in the two ranges sits out.
    /// If set, the i-th sender sends to receiver `(i + rotation) mod count`.
    std::optional<Rank> rotation{};
    Rank nearest = 0;  ///< No two peers are closer than this.
    Rank block = 0;    ///< Peers are in the same stretch of so many ranks.
    Rank period = 0;   ///< Senders that are so far apart have targets that are too, in a ring.
    List sends{};      ///< With `receives`, for an exchange in which most ranks sit out.
    List receives{};

    [[nodiscard]] Rank target(Rank rank) const { return peer(targets, senders, rank); }
    [[nodiscard]] Rank source(Rank rank) const { return peer(sources, receivers, rank); }

    /// Visits the links of the senders among some ranks, in their order.
    template <class Visit>
    void for_each_send(Ranks among, const Visit& visit) const {
        for_each(sends, targets, among.within(senders), visit);
    }

    template <class Visit>
    void for_each_receive(Ranks among, const Visit& visit) const {
        for_each(receives, sources, among.within(receivers), visit);
    }

    /// Whether it is known that all nodes which take part do the same.
    [[nodiscard]] bool alike_on_nodes(Rank ranks_per_node) const {
        return period > 0 && ranks_per_node % period == 0 && senders.end % ranks_per_node == 0;
    }

    /// The same messages, going the other way.
    [[nodiscard]] Exchange reversed() const {
        Exchange back = *this;
        std::swap(back.senders, back.receivers);
        std::swap(back.targets, back.sources);
        std::swap(back.sends, back.receives);
        if (rotation && *rotation != 0) back.rotation = senders.count() - *rotation;
        return back;
    }

  private:
    static Rank peer(const Peers& peers, Ranks ranks, Rank rank) {
        Rank found = nobody;
        if (ranks.contains(rank)) peers(rank, std::span(&found, 1));
        return found;
    }

    template <class Visit>
    static void for_each(const List& list, const Peers& peers, Ranks all, const Visit& visit) {
        for (Rank first = all.begin; first < all.end; first += most_listed) {
            const Ranks piece = all.within({first, first + most_listed});
            std::array<Rank, most_listed> room;
            if (list) {
                std::array<std::uint16_t, most_listed> places;
                const std::size_t count = list(piece, places.data(), room.data());
                for (const std::uint16_t i : std::span(places).first(count))
                    visit(Link{first + i, room[i]});
                continue;
            }
            const auto found = std::span(room).first(static_cast<std::size_t>(piece.count()));
            peers(first, found);
            for (Rank rank = first; const Rank each : found) {
                if (each != nobody) visit(Link{rank, each});
                ++rank;
            }
        }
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
    return {senders, receivers, size, for_many(target), for_many(source)};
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
    if (senders.begin == 0 && first_receiver == 0) {
        rotated.nearest = std::min(by, senders.count() - by);
        rotated.period = 1;
    } else if (by == 0) {
        rotated.nearest = std::abs(first_receiver - senders.begin);
    }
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
    swapped.nearest = bit;
    swapped.block = swapped.period = 2 * bit;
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

inline Pattern pattern_of(std::vector<Round> rounds) {
    const auto kept = std::make_shared<const std::vector<Round>>(std::move(rounds));
    return {std::ssize(*kept),
            [kept](std::int64_t k) { return (*kept)[static_cast<std::size_t>(k)]; }};
}

/// For a few rounds that take long to make.
inline Pattern made_once(const Pattern& pattern) {
    std::vector<Round> rounds(static_cast<std::size_t>(pattern.rounds));
    for (std::int64_t k = 0; Round& round : rounds) round = pattern.round(k++);
    return pattern_of(std::move(rounds));
}

inline Pattern then(const Pattern& first, const Pattern& second_part) {
    return {first.rounds + second_part.rounds, [=](std::int64_t k) {
                return k < first.rounds ? first.round(k) : second_part.round(k - first.rounds);
            }};
}

/// The pattern with `change(exchange)` in the place of each exchange.
template <class Change>
Pattern each_exchange(const Pattern& pattern, const Change& change) {
    return {pattern.rounds, [=](std::int64_t k) {
                Round round = pattern.round(k);
                for (Exchange& exchange : round) exchange = change(exchange);
                return round;
            }};
}

/// Each round of `pattern` with its messages going the other way, last round first.
inline Pattern reversed(const Pattern& pattern) {
    const Pattern back = each_exchange(pattern, std::mem_fn(&Exchange::reversed));
    return {back.rounds, [back](std::int64_t k) { return back.round(back.rounds - 1 - k); }};
}

/// The pattern with one flag set for all its messages.
inline Pattern marked(const Pattern& pattern, bool Traffic::* flag) {
    return {pattern.rounds, [=](std::int64_t k) {
                Round round = pattern.round(k);
                for (Exchange& exchange : round) exchange.traffic.*flag = true;
                return round;
            }};
}

inline Pattern reducing(const Pattern& pattern) { return marked(pattern, &Traffic::reduces); }

}  // namespace detour
