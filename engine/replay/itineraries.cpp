#include "engine/replay/itineraries.hpp"

namespace detour {
namespace {

constexpr std::size_t most_shelves = 4;
constexpr std::size_t enough_moves = 48;

}  // namespace

Itineraries::Itineraries(const Replay& replay, const Roles& roles, Ranks ranks,
                         const Network& network, Prices& prices)
    : trace_(&replay.trace()),
      collectives_(replay.trace(), replay.options()),
      network_(&network),
      prices_(&prices),
      first_(ranks.begin),
      shelves_(std::min(roles.sorts_of_collectives, most_shelves)),
      kept_(static_cast<std::size_t>(ranks.count()) * shelves_) {}

void Itineraries::plan(Itinerary& itinerary, Rank rank, const RoleStep& step, std::int64_t round) {
    const TracedCall& call = trace_->calls[static_cast<std::size_t>(step.amount)];
    const Seating::Team team = trace_->seating.team(rank, call.communicator);
    std::vector<Itinerary::Move>& moves = itinerary.moves;
    moves.clear();
    itinerary.goes_on_in = 0;
    itinerary.sort = round == 0 ? static_cast<std::int32_t>(step.way) : Itinerary::no_sort;
    itinerary.has_team = !team.members.empty();
    itinerary.spans_machine = std::ssize(team.members) == trace_->seating.ranks();
    if (!itinerary.has_team) return;
    const TracedCollectives::Part part = collectives_.part_in(team, call);
    const Rank place = part.place();
    for (; round < part.rounds() && moves.size() < enough_moves; ++round) {
        const Round& exchanges = part.lowered->rounds.round(round, room_);
        for (const Exchange& exchange : exchanges) {
            if (const Rank source = exchange.source(place); source != nobody)
                moves.push_back({nullptr, static_cast<std::int32_t>(part.rank_at(source)), false});
        }
        for (const Exchange& exchange : exchanges) {
            const Rank target = exchange.target(place);
            if (target == nobody) continue;
            const Rank peer = part.rank_at(target);
            moves.push_back(
                {&prices_->of(exchange.size, network_->near(rank, peer), exchange.traffic),
                 static_cast<std::int32_t>(peer), false});
        }
        if (!moves.empty()) moves.back().ends_round = true;
    }
    if (round < part.rounds()) itinerary.goes_on_in = round;
}

}  // namespace detour
