#include "motifs/training/sums.hpp"

#include "motifs/patterns/algorithms.hpp"
#include "motifs/patterns/grids.hpp"

namespace detour {
namespace {

using algorithms::ceil_divide;

/// Each member sends to the one that is `by` places further on in its group.
Exchange pass_on(const Teams& teams, Rank by, Bytes size) {
    const Rank block = teams.size * teams.stride;
    const auto turn = [block](Rank steps) {
        return [block, steps](Rank first, std::span<Rank> peers) {
            Rank place = first % block;
            for (Rank& peer : peers) {
                peer = first++ + (place + steps < block ? steps : steps - block);
                if (++place == block) place = 0;
            }
        };
    };
    const Rank steps = by * teams.stride;
    return {.senders = teams.ranks,
            .receivers = teams.ranks,
            .size = size,
            .targets = turn(steps),
            .sources = turn(block - steps),
            .traffic = {.crowd = {}, .collective = true},
            .all_take_part = true,
            .nearest = std::min(steps, block - steps),
            .block = block};
}

void add_prime_factors(Rank number, std::vector<Rank>& factors) {
    for (Rank factor = 2; factor * factor <= number; ++factor) {
        for (; number % factor == 0; number /= factor) factors.push_back(factor);
    }
    if (number > 1) factors.push_back(number);
}

}  // namespace

Pattern halving_sum(const Teams& teams, Bytes size, Rank ranks_per_node) {
    const Rank together =
        Grouping{.size = teams.size, .stride = teams.stride}.per_node(ranks_per_node);
    std::vector<Rank> factors;
    add_prime_factors(together, factors);
    add_prime_factors(teams.size / together, factors);
    // For each factor, so many members divide up what they hold, by Bruck's allgather run
    // backwards.
    std::vector<Round> rounds;
    for (Rank parts = 1; const Rank factor : factors) {
        const Teams some{teams.ranks, factor, teams.stride * parts};
        parts *= factor;
        for (Rank by = Rank{1} << (algorithms::ceil_log2(factor) - 1); by > 0; by /= 2) {
            const Bytes bytes = ceil_divide(size, parts) * std::min(by, factor - by);
            rounds.push_back({pass_on(some, by, bytes)});
        }
    }
    const Pattern scatter = pattern_of(std::move(rounds));
    return size == 0 ? scatter : made_once(then(reducing(scatter), reversed(scatter)));
}

Pattern ring_sum(const Teams& teams, Bytes size) {
    const Pattern lap{teams.size - 1, [=](std::int64_t) -> Round {
                          return {pass_on(teams, 1, ceil_divide(size, teams.size))};
                      }};
    return then(reducing(lap), lap);
}

}  // namespace detour
