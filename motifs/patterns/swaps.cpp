#include "motifs/patterns/algorithms.hpp"

namespace detour::algorithms {
namespace {

Rank power_of_two_in(Rank ranks) {
    return static_cast<Rank>(std::bit_floor(static_cast<std::uint64_t>(ranks)));
}

/// Runs a pattern for a power of two among any number of ranks: those beyond it hand their data
/// to the first ranks beforehand.
Pattern folded(const Pattern& inner, Rank ranks, Bytes size, bool reduces) {
    const Rank whole = power_of_two_in(ranks);
    if (whole == ranks) return inner;
    const Pattern handing = pattern_of({{rotate({whole, ranks}, 0, 0, size)}});
    return then(reduces ? reducing(handing) : handing, inner);
}

/// Afterwards they get the result back.
Pattern unfolded(const Pattern& inner, Rank ranks, Bytes size) {
    const Rank whole = power_of_two_in(ranks);
    if (whole == ranks) return inner;
    return then(inner, pattern_of({{rotate({0, ranks - whole}, whole, 0, size)}}));
}

Pattern ring(std::int64_t rounds, Rank ranks, Bytes size) {
    return {rounds, [=](std::int64_t) -> Round { return {rotate({0, ranks}, 0, 1, size)}; }};
}

/// After round k, each rank of the first power of two keeps one part in 2^(k+1).
Pattern halving(const Collective& call, Rank ranks) {
    const Rank whole = power_of_two_in(ranks);
    return {ceil_log2(whole), [whole, size = call.size](std::int64_t k) -> Round {
                return {swap_across(whole, Rank{1} << k, ceil_divide(size, Rank{2} << k))};
            }};
}

}  // namespace

Pattern dissemination(const Collective& call, Rank ranks) {
    return reducing({ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
                         return {rotate({0, ranks}, 0, Rank{1} << k, size)};
                     }});
}

Pattern recursive_doubling(const Collective& call, Rank ranks) {
    const Rank whole = power_of_two_in(ranks);
    const auto round = [whole, size = call.size](std::int64_t k) -> Round {
        return {swap_across(whole, Rank{1} << k, size)};
    };
    return unfolded(folded(reducing({ceil_log2(whole), round}), ranks, call.size, true), ranks,
                    call.size);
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
    const Pattern halves = halving(call, ranks);
    return unfolded(folded(then(reducing(halves), reversed(halves)), ranks, call.size, true), ranks,
                    call.size);
}

/// The same, but the parts go back to the root alone.
Pattern rabenseifner_reduce(const Collective& call, Rank ranks) {
    const Pattern halves = halving(call, ranks);
    const Pattern scatter{halves.rounds, [size = call.size](std::int64_t k) -> Round {
                              const Rank bit = Rank{1} << k;
                              return {rotate({0, bit}, bit, 0, ceil_divide(size, 2 * bit))};
                          }};
    return folded(then(reducing(halves), reversed(scatter)), ranks, call.size, true);
}

Pattern doubling_allgather(const Collective& call, Rank ranks) {
    const Rank whole = power_of_two_in(ranks);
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
    return unfolded(folded({ceil_log2(whole), round}, ranks, call.size, false), ranks,
                    times(call.size, ranks));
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
