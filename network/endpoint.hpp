#pragma once

#include <algorithm>
#include <utility>

#include "network/message_cost.hpp"
#include "node/cores.hpp"

namespace detour {

/// Charges a message to the CPU and to the port at one of its ends. Each is the moment from which
/// it is free. `work(start, amount, activity)` tells when some work on that CPU ends.
struct Endpoint {
    Picoseconds& cpu;
    Picoseconds& port;

    [[nodiscard]] Picoseconds free_from(Picoseconds time) const {
        return std::max({time, cpu, port});
    }

    /// When the CPU can begin to take a message in.
    [[nodiscard]] Picoseconds takes_in(Picoseconds arrival, const MessageCost& cost) const {
        if (!cost.queued) return free_from(arrival);
        return std::max(cpu, later(std::max(arrival, port), cost.streaming));
    }

    /// Returns when the first byte leaves.
    template <class Work>
    Picoseconds send(Picoseconds ready, const MessageCost& cost, Work work) {
        const Picoseconds start =
            cost.queued ? std::max(ready, cpu) : take_port(free_from(ready), cost);
        const Picoseconds handed_over = work(start, cost.overhead, Activity::send);
        cpu = work(handed_over, cost.per_byte, Activity::send);
        return cost.queued ? take_port(handed_over, cost) : handed_over;
    }

    /// Returns when the last byte is in. The CPU is free before that, for a thread that turns to
    /// other work.
    template <class Work>
    Picoseconds receive(Picoseconds arrival, const MessageCost& cost, Work work) {
        const Picoseconds start = takes_in(arrival, cost);
        take_port(cost.queued ? arrival : start, cost);
        cpu = work(start, cost.handling, Activity::receive);
        return within_limit(cost.queued ? cpu : later(cpu, cost.streaming));
    }

  private:
    Picoseconds take_port(Picoseconds ready, const MessageCost& cost) {
        const Picoseconds start = std::max(ready, port);
        port = within_limit(later(start, cost.gap));
        return start;
    }
};

/// The `work` of an endpoint for one message, on a rank's own core. In a timeline, its first piece
/// has the parcel that `describe()` gives.
template <class Describe>
auto on_core(Cores& cores, Rank rank, Describe describe) {
    return [&cores, rank, describe, notes = cores.records()](Picoseconds start, Picoseconds amount,
                                                             Activity activity) mutable {
        const Picoseconds end = cores.finish(rank, start, amount, activity);
        if (std::exchange(notes, false)) [[unlikely]]
            cores.note(rank, activity, end, amount, describe());
        return end;
    };
}

}  // namespace detour
