#include "motifs/mpi/collectives.hpp"

#include <set>

#include "motifs/patterns/crowds.hpp"

namespace detour {

void TracedCollectives::Part::fill(std::vector<Op>& ops, std::int64_t k, const Op& like) const {
    ops.clear();
    lowered->rounds.ops_of(place(), k, [this](Rank peer) { return rank_at(peer); }, like, ops);
}

TracedCollectives::TracedCollectives(const MpiTrace& trace, const ReplayOptions& options)
    : trace_(&trace), options_(&options) {
    if (!options.lowering.knows_nodes) return;
    for (std::int64_t role = 0; role < trace.roles(); ++role) {
        const std::vector<Rank>& players = trace.seating.players_of(role);
        std::set<Sort> sorts;
        for (const TracedCall& call : trace.calls_of(role)) {
            if (call.kind < TracedCall::first_collective) continue;
            const Seating::Team team = trace.seating.team(players.front(), call.communicator);
            sorts.insert({call.kind, call.tag, std::ssize(team.members)});
        }
        for (const Sort& sort : sorts) callers_[sort] += std::ssize(players);
    }
}

TracedCollectives::Part TracedCollectives::part_in(const Seating::Team& team,
                                                   const TracedCall& call) const {
    const Rank size = std::ssize(team.members);
    const Sort sort{call.kind, call.tag, size};
    const std::scoped_lock lock(mutex_);
    Rank& together = together_[team.members.data()];
    if (together == 0) together = members_per_node(team.members);
    if (lowered_.size() > 4096) lowered_.clear();
    std::shared_ptr<const Lowered>& known = lowered_[{sort, call.size, together}];
    if (!known) known = std::make_shared<const Lowered>(lowered(call, sort, together));
    // A node's team can be smaller than it was in the trace.
    return {known, team, {size, call.peer % size, known->block}};
}

/// How many of a team's ranks each of its nodes has, or 1 if that differs.
Rank TracedCollectives::members_per_node(std::span<const Rank> members) const {
    const auto node_of = [&](std::size_t place) {
        return members[place] / options_->lowering.ranks_per_node;
    };
    std::size_t together = 1;
    while (together < members.size() && node_of(together) == node_of(0)) ++together;
    for (std::size_t place = 0; place < members.size(); ++place) {
        if (node_of(place) != node_of(place - (place % together))) return 1;
    }
    return members.size() % together == 0 ? static_cast<Rank>(together) : 1;
}

/// Other teams on the same nodes are taken to make the same call at the same time.
Pattern TracedCollectives::shared(const Pattern& pattern, const Sort& sort, Rank together) const {
    const auto found = callers_.find(sort);
    const Rank callers = found == callers_.end() ? 0 : found->second;
    const auto teams = static_cast<float>(
        std::max(static_cast<double>(callers * options_->lowering.ranks_per_node) /
                     static_cast<double>(trace_->seating.ranks() * together),
                 1.0));
    return each_exchange(with_crowds(pattern, together), [teams](Exchange exchange) {
        Crowd& crowd = exchange.traffic.crowd;
        crowd = {crowd.bytes * teams, crowd.messages * teams, crowd.copies * teams};
        return exchange;
    });
}

TracedCollectives::Lowered TracedCollectives::lowered(const TracedCall& call, const Sort& sort,
                                                      Rank together) const {
    const auto [kind, agreed, ranks] = sort;
    const Lowering& lowering = options_->lowering;
    const std::string operation =
        traced_collectives.at(static_cast<std::size_t>(kind - TracedCall::first_collective));
    const auto given = options_->algorithms.find(operation);
    const Collective collective{
        .operation = operation,
        .algorithm = given != options_->algorithms.end() ? given->second : "auto",
        .size = call.size,
        .library = lowering.library,
        .per_node = together,
        .pairs_neighbours = lowering.knows_nodes,
        .agreed_size = agreed};
    const Pattern pattern = lower(collective, ranks);
    return {Rounds(lowering.knows_nodes ? shared(pattern, sort, together) : pattern),
            Rooting::of(collective, ranks, 0).block};
}

}  // namespace detour
