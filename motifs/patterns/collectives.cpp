#include "motifs/patterns/collectives.hpp"

#include <array>
#include <bit>

namespace detour {
namespace {

std::int64_t ceil_log2(Rank ranks) {
    return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(ranks - 1)));
}

Rank power_of_two_in(Rank ranks) {
    return static_cast<Rank>(std::bit_floor(static_cast<std::uint64_t>(ranks)));
}

Pattern dissemination(const Collective& call, Rank ranks) {
    return {ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
                return {rotate({0, ranks}, 0, Rank{1} << k, size)};
            }};
}

/// Runs a pattern for a power of two among any number of ranks: those beyond it hand their data
/// to the first ranks beforehand, and get the result back afterwards.
Pattern folded(Pattern inner, Rank ranks, Bytes size_in, Bytes size_out) {
    const Rank whole = power_of_two_in(ranks);
    if (whole == ranks) return inner;
    return {inner.rounds + 2, [=](std::int64_t k) -> Round {
                if (k == 0) return {rotate({whole, ranks}, 0, 0, size_in)};
                if (k > inner.rounds) return {rotate({0, ranks - whole}, whole, 0, size_out)};
                return inner.round(k - 1);
            }};
}

Pattern recursive_doubling(const Collective& call, Rank ranks) {
    const Rank whole = power_of_two_in(ranks);
    const auto round = [whole, size = call.size](std::int64_t k) -> Round {
        return {swap_across(whole, Rank{1} << k, size)};
    };
    return folded({ceil_log2(whole), round}, ranks, call.size, call.size);
}

/// Each round of `pattern` with its messages going the other way, last round first.
Pattern reversed(const Pattern& pattern) {
    return {pattern.rounds, [pattern](std::int64_t k) {
                Round round = pattern.round(pattern.rounds - 1 - k);
                for (Exchange& exchange : round) exchange = exchange.reversed();
                return round;
            }};
}

Pattern then(const Pattern& first, const Pattern& second_part) {
    return {first.rounds + second_part.rounds, [=](std::int64_t k) {
                return k < first.rounds ? first.round(k) : second_part.round(k - first.rounds);
            }};
}

Bytes ceil_divide(Bytes size, std::int64_t parts) { return (size + parts - 1) / parts; }

Bytes times(Bytes size, std::int64_t count) {
    require(Wide{size} * count <= Wide{1} << 62,
            "a message of the collective would exceed 2^62 bytes. Lower its size.");
    return size * count;
}

/// In round k the first 2^k ranks pass the data on to the next 2^k.
Pattern binomial_broadcast(const Collective& call, Rank ranks) {
    return {ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
                const Rank informed = Rank{1} << k;
                return {rotate({0, std::min(informed, ranks - informed)}, informed, 0, size)};
            }};
}

/// The same tree, in which a message carries the parts of the whole subtree below it.
Pattern binomial_scatter(const Collective& call, Rank ranks) {
    return {ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) {
                // The subtree of a rank reached in this round is every `stride`-th rank from it.
                const Rank informed = Rank{1} << k;
                const Rank stride = 2 * informed;
                const Rank senders = std::min(informed, ranks - informed);
                const Rank fuller = std::min(senders, (ranks - informed) % stride);
                const Rank parts = (ranks - informed) / stride;
                Round round;
                if (fuller > 0)
                    round.push_back(rotate({0, fuller}, informed, 0, times(size, parts + 1)));
                if (fuller < senders) {
                    round.push_back(
                        rotate({fuller, senders}, informed + fuller, 0, times(size, parts)));
                }
                return round;
            }};
}

/// Rank r has the children `radix * r + 1` to `radix * r + radix`. A round is a level.
Pattern k_ary_broadcast(const Collective& call, Rank ranks) {
    require(call.radix >= 2 && call.radix <= 64, "radix: it is out of range. Give 2 to 64.");
    std::vector<Rank> level_starts{0, 1};
    while (level_starts.back() < ranks)
        level_starts.push_back((level_starts.back() * call.radix) + 1);
    return {
        std::ssize(level_starts) - 2, [=, radix = call.radix, size = call.size](std::int64_t k) {
            const auto level = static_cast<std::size_t>(k);
            const Ranks children{level_starts[level + 1], std::min(level_starts[level + 2], ranks)};
            Round round;
            for (Rank child = 1; child <= radix && children.begin + child <= children.end;
                 ++child) {
                const Ranks parents{level_starts[level], ((children.end - 1 - child) / radix) + 1};
                round.push_back(spread_out(parents, children.begin + child - 1, radix, size));
            }
            return round;
        }};
}

/// A chain, down which the segments follow each other one rank apart.
Pattern pipeline_broadcast(const Collective& call, Rank ranks) {
    require(call.segment >= 1, "segment: it is empty. Give 1 byte or more.");
    const std::int64_t segments = std::max<std::int64_t>(ceil_divide(call.size, call.segment), 1);
    const Bytes last = call.size - ((segments - 1) * call.segment);
    return {ranks == 1 ? 0 : ranks - 2 + segments, [=, full = call.segment](std::int64_t k) {
                // Rank r sends segment k - r.
                const Rank tail = k - (segments - 1);
                const Ranks others = Ranks{tail + 1, k + 1}.within({0, ranks - 1});
                Round round;
                if (tail >= 0) round.push_back(rotate({tail, tail + 1}, tail + 1, 0, last));
                if (others.count() > 0) round.push_back(rotate(others, others.begin + 1, 0, full));
                return round;
            }};
}

Pattern linear_scatter(const Collective& call, Rank ranks) {
    return {ranks - 1, [size = call.size](std::int64_t k) -> Round {
                return {rotate({0, 1}, k + 1, 0, size)};
            }};
}

Pattern linear_gather(const Collective& call, Rank ranks) {
    return {ranks - 1, [size = call.size](std::int64_t k) -> Round {
                return {rotate({k + 1, k + 2}, 0, 0, size)};
            }};
}

template <Pattern (*outward)(const Collective&, Rank)>
Pattern inward(const Collective& call, Rank ranks) {
    return reversed(outward(call, ranks));
}

template <Pattern (*broadcast)(const Collective&, Rank)>
Pattern in_and_out(const Collective& call, Rank ranks) {
    return then(inward<broadcast>(call, ranks), broadcast(call, ranks));
}

Pattern ring(std::int64_t rounds, Rank ranks, Bytes size) {
    return {rounds, [=](std::int64_t) -> Round { return {rotate({0, ranks}, 0, 1, size)}; }};
}

Pattern ring_allreduce(const Collective& call, Rank ranks) {
    return ring(2 * (ranks - 1), ranks, ceil_divide(call.size, ranks));
}

Pattern ring_allgather(const Collective& call, Rank ranks) {
    return ring(ranks - 1, ranks, call.size);
}

/// A reduce-scatter by recursive halving, and an allgather that retraces it.
Pattern rabenseifner(const Collective& call, Rank ranks) {
    const Rank whole = power_of_two_in(ranks);
    const Pattern halving{
        ceil_log2(whole), [whole, size = call.size](std::int64_t k) -> Round {
            return {swap_across(whole, Rank{1} << k, ceil_divide(size, Rank{2} << k))};
        }};
    return folded(then(halving, reversed(halving)), ranks, call.size, call.size);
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
    return folded({ceil_log2(whole), round}, ranks, call.size, times(call.size, ranks));
}

Pattern bruck_allgather(const Collective& call, Rank ranks) {
    return {
        ceil_log2(ranks), [ranks, size = call.size](std::int64_t k) -> Round {
            const Rank held = Rank{1} << k;
            return {rotate({0, ranks}, 0, ranks - held, times(size, std::min(held, ranks - held)))};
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

struct Algorithm {
    std::string_view operation;
    std::string_view name;
    Pattern (*lower)(const Collective&, Rank);
};

constexpr auto algorithms = std::to_array<Algorithm>({
    {"barrier", "dissemination", dissemination},
    {"barrier", "recursive-doubling", recursive_doubling},
    {"barrier", "binomial", in_and_out<binomial_broadcast>},
    {"barrier", "k-ary", in_and_out<k_ary_broadcast>},
    {"allreduce", "dissemination", dissemination},
    {"allreduce", "recursive-doubling", recursive_doubling},
    {"allreduce", "binomial", in_and_out<binomial_broadcast>},
    {"allreduce", "k-ary", in_and_out<k_ary_broadcast>},
    {"allreduce", "ring", ring_allreduce},
    {"allreduce", "rabenseifner", rabenseifner},
    {"broadcast", "binomial", binomial_broadcast},
    {"broadcast", "k-ary", k_ary_broadcast},
    {"broadcast", "pipeline", pipeline_broadcast},
    {"reduce", "binomial", inward<binomial_broadcast>},
    {"reduce", "k-ary", inward<k_ary_broadcast>},
    {"reduce", "pipeline", inward<pipeline_broadcast>},
    {"scatter", "binomial", binomial_scatter},
    {"scatter", "linear", linear_scatter},
    {"gather", "binomial", inward<binomial_scatter>},
    {"gather", "linear", linear_gather},
    {"allgather", "bruck", bruck_allgather},
    {"allgather", "recursive-doubling", doubling_allgather},
    {"allgather", "ring", ring_allgather},
    {"alltoall", "bruck", bruck_alltoall},
    {"alltoall", "pairwise", pairwise_alltoall},
});

}  // namespace

std::vector<std::string> algorithms_of(std::string_view operation) {
    std::vector<std::string> names;
    for (const Algorithm& algorithm : algorithms) {
        if (algorithm.operation == operation) names.emplace_back(algorithm.name);
    }
    return names;
}

Pattern lower(const Collective& collective, Rank ranks) {
    for (const Algorithm& algorithm : algorithms) {
        if (algorithm.operation == collective.operation && algorithm.name == collective.algorithm) {
            return algorithm.lower(collective, ranks);
        }
    }
    std::string known;
    for (const std::string& name : algorithms_of(collective.operation)) {
        known += (known.empty() ? "" : ", ") + name;
    }
    require(!known.empty(), "there is no collective '" + collective.operation +
                                "'. Check its spelling against the manual's list.");
    throw Error(collective.operation + " has no algorithm '" + collective.algorithm +
                "'. Use one of: " + known + ".");
}

}  // namespace detour
