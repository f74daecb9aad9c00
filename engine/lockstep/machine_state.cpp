#include "engine/lockstep/machine_state.hpp"

#include <algorithm>

namespace detour {
namespace {

std::size_t length(Ranks ranks) { return static_cast<std::size_t>(ranks.count()); }

Lengths sending(const MessageCost& cost) {
    return {.work = cost.overhead, .gap = cost.gap, .lead = cost.latency};
}

Lengths receiving(const MessageCost& cost) {
    return {.work = cost.handling, .after = cost.streaming, .gap = cost.gap};
}

/// Visits the lanes that take part in a step.
template <class Visit>
void for_each_lane(const Lanes& step, const Visit& visit) {
    for (const std::size_t lane : step.only) visit(lane);
    for (std::size_t lane = 0; step.only.empty() && lane < step.count; ++lane) {
        if (step.peers == nullptr || step.peers[lane] != nobody) visit(lane);
    }
}

}  // namespace

MachineState::MachineState(Rank ranks, const PricedRounds& needs, const Setting& setting)
    : clock(static_cast<std::size_t>(ranks)),
      cores(*setting.model, 0, ranks, setting.recorded),
      per_node_(setting.network.ranks_per_node),
      seats_(static_cast<std::size_t>(per_node_) + most_lanes),
      jitter_(setting.network, 0, ranks, setting.model->spec().seed),
      send_port_(needs.send_port ? clock.size() : 0),
      receive_port_(needs.receive_port ? clock.size() : 0),
      posted_(needs.posts ? clock.size() : 0),
      messages_(2 * needs.exchanges * clock.size()) {
    for (Rank rank = 0; Rank& seat : seats_) seat = rank++ % per_node_;
    cores.keep(setting.lags);
}

Picoseconds* MachineState::messages(std::size_t exchange, int side) {
    return &messages_[((2 * exchange) + static_cast<std::size_t>(side)) * clock.size()];
}

Lanes MachineState::lanes(Ranks ranks) {
    return {.count = length(ranks),
            .clock = clock.data() + ranks.begin,
            .free_until = cores.free_until(ranks.begin)};
}

Lanes MachineState::lanes(Ranks ranks, std::vector<Picoseconds>& port) {
    Lanes step = lanes(ranks);
    step.port = port.empty() ? nullptr : port.data() + ranks.begin;
    return step;
}

void MachineState::take_step(Ranks ranks, const Lanes& lanes, Activity activity,
                             std::int64_t thread) {
    std::array<std::uint16_t, most_lanes> hit;
    const std::span<std::uint16_t> all = std::span(hit).first(occupy(lanes, hit.data()));
    if (all.empty()) return;
    if (lanes.is_near == nullptr) return correct(ranks, lanes, all, lanes.usual, activity, thread);
    const auto near =
        std::ranges::partition(all, [&](std::size_t i) { return lanes.is_near[i] == 0; });
    correct(ranks, lanes, all.first(all.size() - near.size()), lanes.usual, activity, thread);
    correct(ranks, lanes, near, lanes.near, activity, thread);
}

void MachineState::correct(Ranks ranks, const Lanes& lanes, std::span<const std::uint16_t> hit,
                           const Lengths& lengths, Activity activity, std::int64_t thread) {
    if (lengths.work == 0 || hit.empty()) return;
    std::array<Picoseconds, most_lanes> times;
    const Picoseconds after = lanes.queued ? 0 : lengths.after;
    for (std::size_t i = 0; i < hit.size(); ++i)
        times[i] = lanes.clock[hit[i]] - after - lengths.work;
    cores.thread(thread).finish_all(ranks.begin, hit, times, lengths.work, activity);
    for (std::size_t i = 0; i < hit.size(); ++i) {
        lanes.clock[hit[i]] = times[i] + after;
        if (lanes.stamps == nullptr) continue;
        Picoseconds& stamp = lanes.stamps[hit[i]];
        // It leaves no earlier than it would have without the detour.
        stamp = std::max(stamp, times[i] + lengths.lead);
        if (lanes.queued) lanes.port[hit[i]] = stamp - lengths.lead + lengths.gap;
    }
}

void MachineState::note_messages(Ranks ranks, const PricedExchange& exchange, const Lanes& step,
                                 Activity activity) {
    cores.for_each_recorded(ranks.begin, ranks.end, [&](Rank rank) {
        const Rank peer =
            activity == Activity::send ? exchange.target(rank) : exchange.source(rank);
        if (peer == nobody) return;
        const auto lane = static_cast<std::size_t>(rank - ranks.begin);
        const Lengths& lengths =
            step.is_near != nullptr && step.is_near[lane] != 0 ? step.near : step.usual;
        // Messages are received in the order in which they were sent, so one label serves all.
        cores.note(rank, activity, step.clock[lane] - (step.queued ? 0 : lengths.after),
                   lengths.work, {.peer = peer, .size = exchange.size, .label = 0});
    });
}

void MachineState::fork_and_join(Ranks ranks, Picoseconds work) {
    Lanes first = lanes(ranks);
    first.usual.work = work;
    // The kernel does not check its sums.
    within_limit(later(latest(first.clock, first.count), work));
    const std::int64_t threads = cores.model().layout().threads;
    std::array<Picoseconds, most_lanes> starts;
    std::array<Picoseconds, most_lanes> ends;
    Lags* lags = cores.lags();
    if (threads > 1 || lags != nullptr) std::copy_n(first.clock, first.count, starts.begin());
    take_step(ranks, first, Activity::compute);
    for (std::int64_t thread = 1; thread < threads; ++thread) {
        std::copy_n(starts.begin(), first.count, ends.begin());
        take_step(ranks,
                  {.count = first.count,
                   .clock = ends.data(),
                   .free_until = cores.thread(thread).free_until(ranks.begin),
                   .usual = {.work = work}},
                  Activity::compute, thread);
        wait_for(ends.data(), first.clock, first.count);
    }
    for (std::size_t lane = 0; lags != nullptr && lane < first.count; ++lane)
        lags->computed(ranks.begin + static_cast<Rank>(lane), first.clock[lane] - starts[lane]);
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

bool MachineState::find_peers(Ranks ranks, const PricedExchange& exchange, bool sending,
                              bool wanted, Lanes& step, Peers& peers) const {
    const auto first_seat = exchange.mixed ? static_cast<std::size_t>(ranks.begin % per_node_) : 0;
    const Rank* seats = &seats_[first_seat];
    if (exchange.mixed) step.is_near = peers.is_near.data();
    if (const Exchange::List& list = sending ? exchange.sends : exchange.receives) {
        step.only =
            std::span(peers.listed).first(list(ranks, peers.listed.data(), peers.ranks.data()));
        for (const std::uint16_t lane : exchange.mixed ? step.only : step.only.first(0)) {
            const Rank seat = peers.ranks[lane] - ranks.begin - lane + seats[lane];
            peers.is_near[lane] = Ranks{0, per_node_}.contains(seat) ? -1 : 0;
        }
        return !step.only.empty();
    }
    const std::vector<Mask>& alike = sending ? exchange.near_targets : exchange.near_sources;
    const bool marks = exchange.mixed && alike.empty();
    if (wanted || marks || !exchange.all_take_part)
        (sending ? exchange.targets : exchange.sources)(ranks.begin,
                                                        std::span(peers.ranks).first(step.count));
    if (!exchange.all_take_part) step.peers = peers.ranks.data();
    if (!alike.empty()) step.is_near = &alike[first_seat];
    if (marks)
        mark_near(peers.ranks.data(), seats, ranks.begin, per_node_, step.count,
                  peers.is_near.data());
    return true;
}

void MachineState::send_to(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender) {
    Lanes step = lanes(ranks, send_port_);
    Peers targets;
    if (!find_peers(ranks, exchange, true, false, step, targets)) return;
    step.queued = exchange.usual.queued;
    step.usual = sending(exchange.usual);
    step.near = sending(exchange.near);
    step.stamps = by_sender + ranks.begin;
    take_step(ranks, step, Activity::send);
    if (cores.records()) note_messages(ranks, exchange, step, Activity::send);
    if (jitter_.present() && !exchange.all_near) {
        for_each_lane(step, [&](std::size_t lane) {
            if (step.is_near == nullptr || step.is_near[lane] == 0)
                step.stamps[lane] += jitter_.next(ranks.begin + static_cast<Rank>(lane));
        });
    }
    if (exchange.usual.per_byte == 0) return;
    step.usual = {.work = exchange.usual.per_byte};
    step.near = {};
    step.stamps = step.port = nullptr;
    step.queued = false;
    take_step(ranks, step, Activity::send);
}

void MachineState::post(Ranks ranks, const PricedRound& round, int /*side*/) {
    for (const PricedExchange& exchange : round) {
        const Ranks receivers = ranks.within(exchange.receivers);
        if (!exchange.is_large || receivers.count() == 0) continue;
        std::copy_n(clock.begin() + receivers.begin, receivers.count(),
                    posted_.begin() + receivers.begin);
    }
}

void MachineState::send(Ranks ranks, const PricedRound& round, int side) {
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Ranks senders = ranks.within(round[i].senders);
        if (senders.count() > 0) send_to(senders, round[i], messages(i, side));
    }
}

void MachineState::receive_from(Ranks ranks, const PricedExchange& exchange,
                                Picoseconds* by_sender) {
    // The messages of a rotation lie side by side, and can be read in their place.
    const Rank first_source = exchange.rotation ? exchange.source(ranks.begin) : nobody;
    const bool in_place = first_source != nobody && !exchange.is_large &&
                          first_source + ranks.count() <= exchange.senders.end;
    Lanes step = lanes(ranks, receive_port_);
    Peers sources;
    if (!find_peers(ranks, exchange, false, !in_place, step, sources)) return;
    step.queued = exchange.usual.queued;
    step.usual = receiving(exchange.usual);
    step.near = receiving(exchange.near);
    std::array<Picoseconds, most_lanes> arrivals;
    step.arrivals = in_place ? by_sender + first_source : arrivals.data();
    for (const std::size_t lane : step.only) arrivals[lane] = by_sender[sources.ranks[lane]];
    if (!in_place && step.only.empty())
        gather(by_sender, sources.ranks.data(), step.count, arrivals.data());
    if (exchange.is_large) {
        for_each_lane(step, [&](std::size_t lane) {
            const MessageCost& cost =
                step.is_near != nullptr && step.is_near[lane] != 0 ? exchange.near : exchange.usual;
            const auto rank = static_cast<std::size_t>(ranks.begin) + lane;
            if (cost.queued) arrivals[lane] = large::arrives(arrivals[lane], posted_[rank], cost);
            Picoseconds port = step.port != nullptr ? step.port[lane] : 0;
            by_sender[sources.ranks[lane]] =
                large::until_received(arrivals[lane], {step.clock[lane], port}, cost);
        });
    }
    take_step(ranks, step, Activity::receive);
    if (cores.records()) note_messages(ranks, exchange, step, Activity::receive);
}

void MachineState::receive(Ranks ranks, const PricedRound& round, int side) {
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Ranks receivers = ranks.within(round[i].receivers);
        if (receivers.count() > 0) receive_from(receivers, round[i], messages(i, side));
    }
}

void MachineState::complete(Ranks ranks, const PricedRound& round, int side) {
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Ranks senders = ranks.within(round[i].senders);
        if (!round[i].is_large || senders.count() == 0) continue;
        const Picoseconds* matched = messages(i, side);
        if (round[i].all_take_part) {
            wait_for(matched + senders.begin, clock.data() + senders.begin, length(senders));
            continue;
        }
        round[i].for_each_send(senders, [&](Link link) {
            Picoseconds& now = clock[static_cast<std::size_t>(link.rank)];
            now = std::max(now, matched[link.rank]);
        });
    }
}

}  // namespace detour
