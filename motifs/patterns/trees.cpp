#include "motifs/patterns/algorithms.hpp"
#include "motifs/patterns/sparse.hpp"

namespace detour::algorithms {
namespace {

void require_radix(const Collective& call) {
    require(call.radix >= 2 && call.radix <= 64, "radix: it is out of range. Give 2 to 64.");
}

}  // namespace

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
    require_radix(call);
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

/// The farthest ranks come first, so that each subtree is a stretch of neighbours.
Pattern k_nomial_broadcast(const Collective& call, Rank ranks) {
    require_radix(call);
    std::vector<Round> rounds;
    for (Rank distance = 1; distance < ranks; distance *= call.radix) {
        Round& round = *rounds.emplace(rounds.begin());
        for (Rank child = 1; child < call.radix && child * distance < ranks; ++child) {
            round.push_back(
                tiled({{0, child * distance}}, call.radix * distance, ranks, call.size));
        }
    }
    return pattern_of(std::move(rounds));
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

}  // namespace detour::algorithms
