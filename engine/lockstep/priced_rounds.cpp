#include "engine/lockstep/priced_rounds.hpp"

namespace detour {
namespace {

constexpr std::size_t most_bytes_kept = 1 << 23;

std::vector<Mask> near_seats(const Exchange::Peers& peers_of, Rank per_node, Rank ranks) {
    const auto seats = static_cast<std::size_t>(per_node);
    std::vector<Rank> peers(seats);
    peers_of(0, peers);
    std::vector<Mask> near(std::min(seats + most_lanes, static_cast<std::size_t>(ranks)));
    for (std::size_t seat = 0; seat < seats; ++seat) near[seat] = peers[seat] < per_node ? -1 : 0;
    for (std::size_t done = seats; done < near.size(); done *= 2)
        std::copy_n(near.data(), std::min(done, near.size() - done), near.data() + done);
    return near;
}

}  // namespace

PricedExchange::PricedExchange(Exchange exchange, const Network& network)
    : Exchange(std::move(exchange)),
      is_large(network.is_large(size)),
      all_near(network.has_near() && block > 0 && network.ranks_per_node % block == 0),
      mixed(network.has_near() && !all_near && nearest < network.ranks_per_node) {
    usual = network.cost(size, all_near, traffic);
    near = mixed ? network.cost(size, true, traffic) : usual;
    if (!mixed || !alike_on_nodes(network.ranks_per_node)) return;
    near_targets = near_seats(targets, network.ranks_per_node, senders.end);
    near_sources = near_seats(sources, network.ranks_per_node, senders.end);
}

PricedRounds::PricedRounds(const Program& program, const Network& network)
    : program_(&program), network_(&network), kept_(program.phases.size()) {
    // The kernels add message costs without a check, within the room above the time limit.
    constexpr Picoseconds longest_communication = 12 * hour;
    Wide total = 0;
    std::size_t made = 0;
    const Picoseconds jitter =
        network.extra_latencies.empty() ? 0 : std::ranges::max(network.extra_latencies);
    const auto note = [&](const MessageCost& cost) {
        const Wide sending = Wide{cost.overhead} + cost.per_byte;
        const Wide receiving = Wide{cost.handling} + cost.streaming;
        send_port = send_port || cost.queued || cost.gap > sending;
        receive_port = receive_port || cost.queued || cost.gap > receiving;
        return sending + receiving + (2 * Wide{cost.gap}) + cost.latency + jitter;
    };
    for (std::size_t phase = 0; phase < kept_.size(); ++phase) {
        if (std::holds_alternative<Wavefront>(program.phases[phase]))
            scripts = send_port = receive_port = true;
        const auto* found = std::get_if<Communication>(&program.phases[phase]);
        for (std::int64_t k = 0; found != nullptr && k < found->pattern.rounds; ++k, ++rounds) {
            const std::shared_ptr<const PricedRound> round = of(phase, k);
            posts = posts ||
                    (network.queues() && std::ranges::any_of(*round, &PricedExchange::is_large));
            exchanges = std::max(exchanges, round->size());
            for (const PricedExchange& each : *round)
                total += std::max(note(each.usual), note(each.near));
            for (const PricedExchange& each : *round)
                made += (2 * sizeof each) + (2 * sizeof(Mask) * each.near_targets.size());
            if (made <= most_bytes_kept) kept_[phase].push_back(round);
        }
    }
    require(total <= longest_communication,
            "machine.network: the messages of one iteration take over 12 hours, the most that "
            "the engine allows. Check the units of its parameters and the message sizes.");
}

std::shared_ptr<const PricedRound> PricedRounds::of(std::size_t phase, std::int64_t k) const {
    if (keeps(phase, k)) return kept_[phase][static_cast<std::size_t>(k)];
    Round plain = std::get<Communication>(program_->phases[phase]).pattern.round(k);
    auto round = std::make_shared<PricedRound>();
    round->reserve(plain.size());
    for (Exchange& exchange : plain) round->emplace_back(std::move(exchange), *network_);
    return round;
}

}  // namespace detour
