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

MachineState::MachineState(const Shard& shard, const PricedRounds& needs)
    : ranks_(shard.ranks),
      cores_(shard.cores),
      per_node_(shard.setting.network.ranks_per_node),
      seats_(static_cast<std::size_t>(per_node_) + most_lanes),
      jitter_(shard.setting.network, ranks_.begin, ranks_.count(), cores_.model().spec().seed),
      clocks_(length(ranks_)),
      send_port_(needs.send_port ? clocks_.size() : 0),
      receive_port_(needs.receive_port ? clocks_.size() : 0),
      posted_(needs.posts ? clocks_.size() : 0),
      stamps_(2 * needs.exchanges * clocks_.size()),
      scripts_(needs.scripts ? std::make_unique<ScriptShard>(shard, jitter_) : nullptr) {
    for (Rank rank = 0; Rank& seat : seats_) seat = rank++ % per_node_;
}

Stamps MachineState::stamps(int side) {
    return {.first = stamps_.data() + (side == 0 ? 0 : stamps_.size() / 2), .senders = ranks_};
}

Lanes MachineState::lanes(Ranks ranks) {
    return {.count = length(ranks),
            .clock = clock(ranks.begin),
            .free_until = cores_.free_until(ranks.begin)};
}

Lanes MachineState::lanes(Ranks ranks, std::span<Picoseconds> port) {
    Lanes step = lanes(ranks);
    step.port = port.empty() ? nullptr : &port[index(ranks.begin)];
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
    cores_.thread(thread).finish_all(ranks.begin, hit, times, lengths.work, activity);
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
    cores_.for_each_recorded(ranks.begin, ranks.end, [&](Rank rank) {
        const Rank peer =
            activity == Activity::send ? exchange.target(rank) : exchange.source(rank);
        if (peer == nobody) return;
        const auto lane = static_cast<std::size_t>(rank - ranks.begin);
        const Lengths& lengths =
            step.is_near != nullptr && step.is_near[lane] != 0 ? step.near : step.usual;
        // Messages are received in the order in which they were sent, so one label serves all.
        cores_.note(rank, activity, step.clock[lane] - (step.queued ? 0 : lengths.after),
                    lengths.work, {.peer = peer, .size = exchange.size, .label = 0});
    });
}

void MachineState::fork_and_join(Ranks ranks, Picoseconds work) {
    Lanes first = lanes(ranks);
    first.usual.work = work;
    // The kernel does not check its sums.
    within_limit(later(latest(first.clock, first.count), work));
    const std::int64_t threads = cores_.model().layout().threads;
    std::array<Picoseconds, most_lanes> starts;
    std::array<Picoseconds, most_lanes> ends;
    Lags* lags = cores_.lags();
    if (threads > 1 || lags != nullptr) std::copy_n(first.clock, first.count, starts.begin());
    take_step(ranks, first, Activity::compute);
    for (std::int64_t thread = 1; thread < threads; ++thread) {
        std::copy_n(starts.begin(), first.count, ends.begin());
        take_step(ranks,
                  {.count = first.count,
                   .clock = ends.data(),
                   .free_until = cores_.thread(thread).free_until(ranks.begin),
                   .usual = {.work = work}},
                  Activity::compute, thread);
        wait_for(ends.data(), first.clock, first.count);
    }
    for (std::size_t lane = 0; lags != nullptr && lane < first.count; ++lane)
        lags->computed(ranks.begin + static_cast<Rank>(lane), first.clock[lane] - starts[lane]);
}

void MachineState::compute(Ranks ranks, const Duration& duration, const Parallel& how,
                           RandomKey key, std::int64_t iteration, Share share) {
    const NodeModel& model = cores_.model();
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
        Picoseconds& now = *clock(rank);
        now = detour::compute(cores_, rank, now,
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

void MachineState::send_to(Ranks ranks, const PricedExchange& exchange, Picoseconds* stamps) {
    Lanes step = lanes(ranks, send_port_);
    Peers targets;
    if (!find_peers(ranks, exchange, true, false, step, targets)) return;
    step.queued = exchange.usual.queued;
    step.usual = sending(exchange.usual);
    step.near = sending(exchange.near);
    step.stamps = stamps;
    take_step(ranks, step, Activity::send);
    if (cores_.records()) note_messages(ranks, exchange, step, Activity::send);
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

void MachineState::post(Ranks ranks, const Flight& flight) {
    for (const PricedExchange& exchange : flight.round) {
        const Ranks receivers = ranks.within(exchange.receivers);
        if (!exchange.is_large || receivers.count() == 0) continue;
        std::copy_n(clock(receivers.begin), receivers.count(), &posted_[index(receivers.begin)]);
    }
}

void MachineState::send(Ranks ranks, const Flight& flight) {
    for (std::size_t i = 0; i < flight.round.size(); ++i) {
        const Ranks senders = ranks.within(flight.round[i].senders);
        if (senders.count() > 0)
            send_to(senders, flight.round[i], flight.stamps.of(i, senders.begin));
    }
}

const Picoseconds* MachineState::arrivals_in_place(Ranks ranks, const Flight& flight,
                                                   std::size_t number) const {
    const PricedExchange& exchange = flight.round[number];
    if (exchange.is_large) return nullptr;
    const Picoseconds* found = nullptr;
    if (flight.border != nullptr) {
        flight.border->for_each_arrival(number, ranks, [&](Rank /*first*/, auto stamps) {
            if (stamps.size() == length(ranks)) found = stamps.data();
        });
    }
    if (found != nullptr || !exchange.rotation) return found;
    const Rank first = exchange.source(ranks.begin);
    const Ranks senders = ranks_.within(exchange.senders);
    const bool here = senders.contains(first) && first + ranks.count() <= senders.end;
    return here ? flight.stamps.of(number, first) : nullptr;
}

void MachineState::match(Ranks ranks, const Flight& flight, std::size_t number, const Lanes& step,
                         const Peers& sources, Picoseconds* arrivals) {
    const PricedExchange& exchange = flight.round[number];
    const std::size_t first = index(ranks.begin);
    const Ranks mine = ranks_;
    Picoseconds* own_stamps = flight.stamps.of(number, mine.begin);
    alignas(64) std::array<Picoseconds, most_lanes> ends;
    // Copies, which the stores in the loops cannot change.
    const Lanes in = step;
    const MessageCost usual = exchange.usual;
    const MessageCost near = exchange.near;
    if (!usual.queued && in.is_near == nullptr && in.only.empty()) {
        // The same rule as below, by vector instructions.
        std::copy_n(arrivals, in.count, ends.begin());
        wait_for(in.clock, ends.data(), in.count);
        if (in.port != nullptr) wait_for(in.port, ends.data(), in.count);
    } else {
        for_each_lane(in, [&](std::size_t lane) {
            const MessageCost& cost = in.is_near != nullptr && in.is_near[lane] != 0 ? near : usual;
            if (usual.queued)
                arrivals[lane] = large::arrives(arrivals[lane], posted_[first + lane], cost);
            Picoseconds port = in.port != nullptr ? in.port[lane] : 0;
            ends[lane] = large::until_received(arrivals[lane], {in.clock[lane], port}, cost);
        });
    }
    for_each_lane(in, [&](std::size_t lane) {
        const auto source = static_cast<std::size_t>(sources.ranks[lane] - mine.begin);
        if (source < length(mine)) own_stamps[source] = ends[lane];
    });
    if (flight.border == nullptr) return;
    flight.border->for_each_arrival(number, ranks, [&](Rank receiver, auto stamps) {
        std::copy_n(ends.begin() + (receiver - ranks.begin), stamps.size(), stamps.begin());
    });
}

void MachineState::receive_from(Ranks ranks, const Flight& flight, std::size_t number) {
    const PricedExchange& exchange = flight.round[number];
    Lanes step = lanes(ranks, receive_port_);
    step.arrivals = arrivals_in_place(ranks, flight, number);
    Peers sources;
    if (!find_peers(ranks, exchange, false, step.arrivals == nullptr, step, sources)) return;
    step.queued = exchange.usual.queued;
    step.usual = receiving(exchange.usual);
    step.near = receiving(exchange.near);
    alignas(64) std::array<Picoseconds, most_lanes> arrivals;
    if (step.arrivals == nullptr) {
        step.arrivals = arrivals.data();
        const Ranks mine = ranks_;
        const Picoseconds* own = flight.stamps.of(number, mine.begin);
        for (const std::size_t lane : step.only) {
            const Rank source = sources.ranks[lane];
            if (mine.contains(source)) arrivals[lane] = own[source - mine.begin];
        }
        if (step.only.empty())
            gather(own, mine.begin, mine.count(), sources.ranks.data(), step.count,
                   arrivals.data());
        if (flight.border != nullptr) {
            flight.border->for_each_arrival(number, ranks, [&](Rank receiver, auto stamps) {
                std::ranges::copy(stamps, arrivals.begin() + (receiver - ranks.begin));
            });
        }
    }
    if (exchange.is_large) match(ranks, flight, number, step, sources, arrivals.data());
    take_step(ranks, step, Activity::receive);
    if (cores_.records()) note_messages(ranks, exchange, step, Activity::receive);
}

void MachineState::receive(Ranks ranks, const Flight& flight) {
    for (std::size_t i = 0; i < flight.round.size(); ++i) {
        const Ranks receivers = ranks.within(flight.round[i].receivers);
        if (receivers.count() > 0) receive_from(receivers, flight, i);
    }
}

void MachineState::complete(Ranks ranks, const Flight& flight) {
    for (std::size_t i = 0; i < flight.round.size(); ++i) {
        const PricedExchange& exchange = flight.round[i];
        const Ranks senders = ranks.within(exchange.senders);
        if (!exchange.is_large || senders.count() == 0) continue;
        if (exchange.all_take_part) {
            wait_for(flight.stamps.of(i, senders.begin), clock(senders.begin), length(senders));
            continue;
        }
        exchange.for_each_send(senders, [&](Link link) {
            *clock(link.rank) = std::max(*clock(link.rank), *flight.stamps.of(i, link.rank));
        });
    }
}

}  // namespace detour
