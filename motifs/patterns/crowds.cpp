#include "motifs/patterns/crowds.hpp"

#include <memory>

#include "core/progress.hpp"
#include "network/census.hpp"

namespace detour {

Crowd crowd_of(const Round& round, Rank ranks_per_node) {
    const bool alike = std::ranges::all_of(
        round, [&](const Exchange& exchange) { return exchange.alike_on_nodes(ranks_per_node); });
    const Rank most = alike ? ranks_per_node : std::max(Census::most_ranks, ranks_per_node);
    const Rank at_once =
        std::max<Rank>(std::min(most, most_listed) / ranks_per_node, 1) * ranks_per_node;
    Census census(ranks_per_node);
    std::vector<Census::Load> loads;
    for (const bool sending : {true, false}) {
        Ranks all;
        for (const Exchange& each : round)
            all = all.joined(sending ? each.senders : each.receivers);
        all.begin -= all.begin % ranks_per_node;
        for (Rank first = all.begin; first < std::min(all.end, all.begin + most);
             first += at_once) {
            loads.assign(static_cast<std::size_t>(std::min(at_once, all.end - first)), {});
            for (const Exchange& each : round) {
                Rank node = first;
                const auto count = [&, size = static_cast<double>(each.size)](Link link) {
                    while (link.rank >= node + ranks_per_node) node += ranks_per_node;
                    const bool near = Ranks{node, node + ranks_per_node}.contains(link.peer);
                    Census::Load& load = loads[static_cast<std::size_t>(link.rank - first)];
                    sending ? load.send(near, size) : load.receive(near, size);
                };
                const Ranks piece{first, first + at_once};
                sending ? each.for_each_send(piece, count) : each.for_each_receive(piece, count);
            }
            census.add(loads);
        }
    }
    return census.crowd();
}

Pattern with_crowds(const Pattern& pattern, Rank ranks_per_node) {
    // The first round of each stretch in which the crowd stays the same.
    auto changes = std::make_shared<std::vector<std::pair<std::int64_t, Crowd>>>();
    for (std::int64_t k = 0; k < pattern.rounds; ++k) {
        stop_if_asked();
        const Crowd crowd = crowd_of(pattern.round(k), ranks_per_node);
        if (changes->empty() || changes->back().second != crowd) changes->emplace_back(k, crowd);
    }
    return {pattern.rounds, [pattern, changes](std::int64_t k) {
                const auto next = std::ranges::upper_bound(*changes, k, {},
                                                           &std::pair<std::int64_t, Crowd>::first);
                Round round = pattern.round(k);
                for (Exchange& exchange : round) exchange.traffic.crowd = std::prev(next)->second;
                return round;
            }};
}

}  // namespace detour
