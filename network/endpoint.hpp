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

/// The `work` of an endpoint on a rank's own core.
inline auto on_core(Cores& cores, Rank rank) {
    return [&cores, rank](Picoseconds start, Picoseconds amount, Activity activity) {
        return cores.finish(rank, start, amount, activity);
    };
}

/// The same `work` for one message, whose first piece gets the parcel in the rank's timeline.
template <class Work>
auto noting(Cores& cores, Rank rank, Parcel parcel, Work work) {
    return [&cores, rank, parcel, work, first = true](Picoseconds start, Picoseconds amount,
                                                      Activity activity) mutable {
        const Picoseconds end = work(start, amount, activity);
        if (std::exchange(first, false)) cores.note(rank, activity, end, amount, parcel);
        return end;
    };
}

/// `send` and `receive` on cores that keep a timeline. Inlined, they would slow down those that
/// keep none.
[[gnu::noinline]] inline Picoseconds send_noted(Endpoint sender, Picoseconds ready,
                                                const MessageCost& cost, Cores& cores, Rank rank,
                                                Parcel parcel) {
    return sender.send(ready, cost, noting(cores, rank, parcel, on_core(cores, rank)));
}

[[gnu::noinline]] inline Picoseconds receive_noted(Endpoint receiver, Picoseconds arrival,
                                                   const MessageCost& cost, Cores& cores, Rank rank,
                                                   Parcel parcel) {
    return receiver.receive(arrival, cost, noting(cores, rank, parcel, on_core(cores, rank)));
}

}  // namespace detour
