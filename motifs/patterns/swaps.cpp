#include "core/vectorised.hpp"
#include "motifs/patterns/algorithms.hpp"

namespace detour::algorithms {
namespace {

/// The partners across `bit` of those `Members` whose numbers are among `active`.
DETOUR_VECTORISED void partners(Rank pairs, Rank bit, Ranks active, Rank first,
                                std::span<Rank> peers) {
    const auto [begin, end] = active;
    Rank* const found = peers.data();
    const Rank count = std::ssize(peers);
    for (Rank i = 0; i < count; ++i) {
        const Rank rank = first + i;
        const Rank member = rank < 2 * pairs ? rank >> 1 : rank - pairs;
        // Each term is negative for a rank that sits out. Signs vectorise where branches would not.
        const Rank out =
            ((rank - (2 * pairs)) & -(rank & 1)) | (member - begin) | (end - 1 - member);
        const Rank partner = member ^ bit;
        found[i] = (partner + (partner < pairs ? partner : pairs)) | (out >> 63);
    }
}

/// The power of two among any number of ranks that runs an algorithm. Each of the others hands its
/// data to a member beforehand, and gets the result back afterwards.
class Members {
  public:
    Members(Rank ranks, bool pairs_neighbours)
        : ranks_(ranks),
          count_(static_cast<Rank>(std::bit_floor(static_cast<std::uint64_t>(ranks)))),
          pairs_(pairs_neighbours ? ranks - count_ : 0) {}

    [[nodiscard]] Rank count() const { return count_; }

    /// Each member swaps with the one whose number differs from its own in `bit`.
    [[nodiscard]] Exchange swap(Rank bit, Bytes size) const {
        if (pairs_ == 0) return swap_across(count_, bit, size);
        const Exchange::Peers partner = across(bit, {0, count_});
        return {.senders = {0, ranks_},
                .receivers = {0, ranks_},
                .size = size,
                .targets = partner,
                .sources = partner,
                .nearest = bit};
    }

    /// The same, but only the first `bit` members send.
    [[nodiscard]] Exchange spread(Rank bit, Bytes size) const {
        if (pairs_ == 0) return rotate({0, bit}, bit, 0, size);
        const Ranks all{0, std::min(4 * bit, ranks_)};
        return {all, all, size, across(bit, {0, bit}), across(bit, {bit, 2 * bit})};
    }

    /// The others' messages to the members.
    [[nodiscard]] Pattern handing_in(Bytes size) const {
        if (count_ == ranks_) return pattern_of({});
        if (pairs_ == 0) return pattern_of({{rotate({count_, ranks_}, 0, 0, size)}});
        const auto even = [](Rank rank) { return rank % 2 == 0 ? nobody : rank - 1; };
        const auto odd = [](Rank rank) { return rank % 2 == 0 ? rank + 1 : nobody; };
        return pattern_of({{exchange({0, 2 * pairs_}, even, {0, 2 * pairs_}, odd, size)}});
    }

    [[nodiscard]] Pattern reducing_around(const Pattern& inner, Bytes size) const {
        return then(then(reducing(handing_in(size)), inner), reversed(handing_in(size)));
    }

  private:
    [[nodiscard]] Exchange::Peers across(Rank bit, Ranks active) const {
        return std::bind_front(partners, pairs_, bit, active);
    }

    Rank ranks_;
    Rank count_;
    Rank pairs_;  ///< Of the first so many pairs of ranks, only the even ones are members.
};

Pattern ring(std::int64_t rounds, Rank ranks, Bytes size) {
    return {rounds, [=](std::int64_t) -> Round { return {rotate({0, ranks}, 0, 1, size)}; }};
}

/// After round k, each member keeps one part in 2^(k+1).
Pattern halving(const Members& members, Bytes size) {
    return {ceil_log2(members.count()), [=](std::int64_t k) -> Round {
                return {members.swap(Rank{1} << k, ceil_divide(size, Rank{2} << k))};
            }};
}

}  // namespace

Pattern dissemination(const Collective& call, Rank ranks) {
    return reducing({ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
                         return {rotate({0, ranks}, 0, Rank{1} << k, size)};
                     }});
}

Pattern recursive_doubling(const Collective& call, Rank ranks) {
    const Members members(ranks, call.pairs_neighbours);
    const auto round = [members, size = call.size](std::int64_t k) -> Round {
        return {members.swap(Rank{1} << k, size)};
    };
    return members.reducing_around(reducing({ceil_log2(members.count()), round}), call.size);
}

Pattern ring_allreduce(const Collective& call, Rank ranks) {
    const Pattern lap = ring(ranks - 1, ranks, ceil_divide(call.size, ranks));
    return then(reducing(lap), lap);
}

Pattern ring_allgather(const Collective& call, Rank ranks) {
    return ring(ranks - 1, ranks, call.size);
}

/// A reduce-scatter by recursive halving, and an allgather that retraces it.
Pattern rabenseifner(const Collective& call, Rank ranks) {
    const Members members(ranks, call.pairs_neighbours);
    const Pattern halves = halving(members, call.size);
    return members.reducing_around(then(reducing(halves), reversed(halves)), call.size);
}

/// The same, but the parts go back to the root alone.
Pattern rabenseifner_reduce(const Collective& call, Rank ranks) {
    const Members members(ranks, call.pairs_neighbours);
    const Pattern halves = halving(members, call.size);
    const Pattern scatter{
        halves.rounds, [members, size = call.size](std::int64_t k) -> Round {
            return {members.spread(Rank{1} << k, ceil_divide(size, Rank{2} << k))};
        }};
    return then(reducing(then(members.handing_in(call.size), halves)), reversed(scatter));
}

Pattern doubling_allgather(const Collective& call, Rank ranks) {
    const Members members(ranks, false);
    const Rank whole = members.count();
    const auto round = [whole, extra = ranks - whole, size = call.size](std::int64_t k) {
        // A block of ranks holds its own parts, and those of the ranks folded into it.
        const Rank block = Rank{1} << k;
        const Rank full = extra / block * block;
        const Rank some = std::min(extra % block == 0 ? full : full + block, whole);
        Round swaps;
        for (const auto& [senders, parts] : {std::pair{Ranks{0, full}, 2 * block},
                                             std::pair{Ranks{full, some}, block + (extra % block)},
                                             std::pair{Ranks{some, whole}, block}}) {
            if (senders.count() == 0) continue;
            const auto source = [block, from = senders](Rank rank) {
                return from.contains(rank ^ block) ? rank ^ block : nobody;
            };
            swaps.push_back(senders.count() == whole
                                ? swap_across(whole, block, times(size, parts))
                                : exchange(
                                      senders, [block](Rank rank) { return rank ^ block; },
                                      {0, whole}, source, times(size, parts)));
        }
        return swaps;
    };
    return then(then(members.handing_in(call.size), {ceil_log2(whole), round}),
                reversed(members.handing_in(times(call.size, ranks))));
}

Pattern bruck_allgather(const Collective& call, Rank ranks) {
    return {
        ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
            const Rank held = Rank{1} << k;
            return {rotate({0, ranks}, 0, ranks - held, times(size, std::min(held, ranks - held)))};
        }};
}

/// Each rank swaps two parts with its left and its right neighbour in turn. An odd number of ranks
/// has no such pairs, and forms a ring.
Pattern neighbour_allgather(const Collective& call, Rank ranks) {
    if (ranks % 2 != 0) return ring_allgather(call, ranks);
    return {ranks / 2, [ranks, size = call.size](std::int64_t k) -> Round {
                const auto partner = [ranks, k](Rank rank) {
                    if ((rank + k) % 2 == 0) return rank + 1 == ranks ? 0 : rank + 1;
                    return (rank == 0 ? ranks : rank) - 1;
                };
                Exchange swapped =
                    exchange({0, ranks}, partner, {0, ranks}, partner, times(size, k == 0 ? 1 : 2));
                swapped.all_take_part = true;
                swapped.period = 2;
                return {swapped};
            }};
}

/// Round k forwards the parts whose distance to their owner has bit k set.
Pattern bruck_alltoall(const Collective& call, Rank ranks) {
    return {ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
                const Rank bit = Rank{1} << k;
                const Rank parts =
                    (ranks / (2 * bit) * bit) + std::max<Rank>((ranks % (2 * bit)) - bit, 0);
                return {rotate({0, ranks}, 0, bit, times(size, parts))};
            }};
}

Pattern pairwise_alltoall(const Collective& call, Rank ranks) {
    return {ranks - 1, [ranks, size = call.size](std::int64_t k) -> Round {
                return {rotate({0, ranks}, 0, k + 1, size)};
            }};
}

/// The same messages, but a rank has as many under way at once as MPICH allows.
Pattern scattered_alltoall(const Collective& call, Rank ranks) {
    constexpr Rank at_once = 32;
    return {ceil_divide(ranks - 1, at_once), [ranks, size = call.size](std::int64_t k) {
                Round round;
                const Rank last = std::min((k + 1) * at_once, ranks - 1);
                for (Rank by = (k * at_once) + 1; by <= last; ++by)
                    round.push_back(rotate({0, ranks}, 0, by, size));
                return round;
            }};
}

}  // namespace detour::algorithms
