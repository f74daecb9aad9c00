#include "engine/lockstep/machine_state.hpp"

#include <algorithm>

namespace detour {
namespace {

std::size_t length(Ranks ranks) { return static_cast<std::size_t>(ranks.count()); }

}  // namespace

Needs::Needs(const Program& program, const LogGOPS& network) {
    // The kernels add message costs without a check, within the room above the time limit.
    constexpr Picoseconds longest_communication = 12 * hour;
    Wide total = 0;
    const Picoseconds jitter =
        network.extra_latencies.empty() ? 0 : std::ranges::max(network.extra_latencies);
    for (const Phase& phase : program.phases) {
        const auto* found = std::get_if<Communication>(&phase);
        for (std::int64_t k = 0; found != nullptr && k < found->pattern.rounds; ++k, ++rounds) {
            const Round round = found->pattern.round(k);
            exchanges = std::max(exchanges, round.size());
            for (const Exchange& exchange : round) {
                const MessageCost cost = network.cost(exchange.size);
                const Wide cpu = Wide{cost.overhead} + cost.per_byte;
                send_port = send_port || cost.gap > cpu;
                receive_port = receive_port || cost.gap > cpu + cost.streaming;
                total += (2 * (cpu + cost.gap)) + cost.latency + cost.streaming + jitter;
            }
        }
    }
    require(total <= longest_communication,
            "machine.network: the messages of one iteration take over 12 hours, the most that "
            "the engine allows. Check the units of its parameters and the message sizes.");
}

MachineState::MachineState(Rank ranks, const Needs& needs, const Setting& setting)
    : clock(static_cast<std::size_t>(ranks)),
      cores(*setting.model, 0, ranks, setting.recorded),
      network_(setting.network),
      jitter_(network_, ranks, setting.model->spec().seed),
      send_port_(needs.send_port ? clock.size() : 0),
      receive_port_(needs.receive_port ? clock.size() : 0),
      messages_(2 * needs.exchanges * clock.size()) {}

Picoseconds* MachineState::messages(std::size_t exchange, int side) {
    return &messages_[((2 * exchange) + static_cast<std::size_t>(side)) * clock.size()];
}

bool MachineState::has_large(const Round& round) const {
    return std::ranges::any_of(round, [&](const Exchange& e) { return network_.is_large(e.size); });
}

Lanes MachineState::lanes(Ranks ranks) {
    return {.count = length(ranks),
            .clock = clock.data() + ranks.begin,
            .free_until = cores.free_until(ranks.begin)};
}

Lanes MachineState::lanes(Ranks ranks, std::vector<Picoseconds>& port, Picoseconds gap) {
    Lanes step = lanes(ranks);
    step.port = port.empty() ? nullptr : port.data() + ranks.begin;
    step.gap = gap;
    return step;
}

void MachineState::take_step(Ranks ranks, const Lanes& lanes, Activity activity,
                             std::int64_t thread) {
    std::array<std::uint16_t, most_lanes> hit;
    const std::size_t hits = occupy(lanes, hit.data());
    if (lanes.work == 0 || hits == 0) return;
    std::array<Picoseconds, most_lanes> times;
    for (std::size_t i = 0; i < hits; ++i)
        times[i] = lanes.clock[hit[i]] - lanes.after - lanes.work;
    cores.thread(thread).finish_all(ranks.begin, std::span(hit).first(hits), times, lanes.work,
                                    activity);
    for (std::size_t i = 0; i < hits; ++i) {
        lanes.clock[hit[i]] = times[i] + lanes.after;
        if (lanes.stamps != nullptr) lanes.stamps[hit[i]] = times[i] + lanes.lead;
    }
}

void MachineState::fork_and_join(Ranks ranks, Picoseconds work) {
    Lanes first = lanes(ranks);
    first.work = work;
    // The kernel does not check its sums.
    within_limit(later(latest(first.clock, first.count), work));
    const std::int64_t threads = cores.model().layout().threads;
    std::array<Picoseconds, most_lanes> starts;
    std::array<Picoseconds, most_lanes> ends;
    if (threads > 1) std::copy_n(first.clock, first.count, starts.begin());
    take_step(ranks, first, Activity::compute);
    for (std::int64_t thread = 1; thread < threads; ++thread) {
        std::copy_n(starts.begin(), first.count, ends.begin());
        take_step(ranks,
                  {.count = first.count,
                   .clock = ends.data(),
                   .free_until = cores.thread(thread).free_until(ranks.begin),
                   .work = work},
                  Activity::compute, thread);
        wait_for(ends.data(), first.clock, first.count);
    }
}

void MachineState::compute(Ranks ranks, const Duration& duration, const Parallel& how,
                           RandomKey key, std::int64_t iteration, Share share) {
    const NodeModel& model = cores.model();
    const std::int64_t threads = model.layout().threads;
    const std::optional<Speed> speed = model.memory().even_speed(how.memory);
    if (duration.fixed() && speed && (!how.dynamic || threads == 1)) {
        const Picoseconds work = model.stretch(share.of(duration.draw(key, iteration)));
        const Parallel& parts = threads == 1 && how.memory == 0 ? in_one_piece : how;
        for (std::int64_t region = 0; region < parts.regions; ++region) {
            const Picoseconds part = at_speed(parts.part(work, threads, region), *speed);
            if (part > 0) fork_and_join(ranks, part);
        }
        return;
    }
    for (Rank rank = ranks.begin; rank < ranks.end; ++rank) {
        Picoseconds& now = clock[static_cast<std::size_t>(rank)];
        now = detour::compute(cores, rank, now,
                              model.stretch(share.of(duration.draw(key.child(rank), iteration))),
                              how);
    }
}

void MachineState::send(Ranks ranks, const Round& round, int side) {
    Peers targets;
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Exchange& exchange = round[i];
        const Ranks senders = ranks.within(exchange.senders);
        if (senders.count() == 0) continue;
        const MessageCost cost = network_.cost(exchange.size);
        Lanes step = lanes(senders, send_port_, cost.gap);
        if (!exchange.all_take_part) {
            exchange.targets(senders.begin, std::span(targets).first(step.count));
            step.peers = targets.data();
        }
        step.work = cost.overhead;
        step.stamps = messages(i, side) + senders.begin;
        step.lead = cost.latency;
        take_step(senders, step, Activity::send);
        for (std::size_t lane = 0; jitter_.present() && lane < step.count; ++lane) {
            if (step.peers != nullptr && step.peers[lane] == nobody) continue;
            step.stamps[lane] += jitter_.next(senders.begin + static_cast<Rank>(lane));
        }
        if (cost.per_byte == 0) continue;
        step.work = cost.per_byte;
        step.stamps = step.port = nullptr;
        take_step(senders, step, Activity::send);
    }
}

void MachineState::receive_from(Ranks ranks, const Exchange& exchange, Picoseconds* by_sender) {
    const MessageCost cost = network_.cost(exchange.size);
    Lanes step = lanes(ranks, receive_port_, cost.gap);
    step.work = cost.handling();
    step.after = cost.streaming;

    const Rank first_source = exchange.rotation ? exchange.source(ranks.begin) : nobody;
    if (first_source != nobody && first_source + ranks.count() <= exchange.senders.end &&
        !cost.is_large) {
        step.arrivals = by_sender + first_source;
        take_step(ranks, step, Activity::receive);
        return;
    }
    Peers sources;
    std::array<Picoseconds, most_lanes> arrivals;
    exchange.sources(ranks.begin, std::span(sources).first(step.count));
    for (std::size_t i = 0; i < step.count; ++i) {
        arrivals[i] = sources[i] == nobody ? 0 : by_sender[sources[i]];
    }
    for (std::size_t i = 0; cost.is_large && i < step.count; ++i) {
        if (sources[i] == nobody) continue;
        Picoseconds port = step.port != nullptr ? step.port[i] : 0;
        by_sender[sources[i]] = large::until_received(arrivals[i], {step.clock[i], port});
    }
    step.arrivals = arrivals.data();
    if (!exchange.all_take_part) step.peers = sources.data();
    take_step(ranks, step, Activity::receive);
}

void MachineState::receive(Ranks ranks, const Round& round, int side) {
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Ranks receivers = ranks.within(round[i].receivers);
        if (receivers.count() > 0) receive_from(receivers, round[i], messages(i, side));
    }
}

void MachineState::complete(Ranks ranks, const Round& round, int side) {
    Peers targets;
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Ranks senders = ranks.within(round[i].senders);
        if (!network_.is_large(round[i].size) || senders.count() == 0) continue;
        round[i].targets(senders.begin, std::span(targets).first(length(senders)));
        Lanes step = lanes(senders);
        step.peers = targets.data();
        step.arrivals = messages(i, side) + senders.begin;
        take_step(senders, step, Activity::send);
    }
}

}  // namespace detour
