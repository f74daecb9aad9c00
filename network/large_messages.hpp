// When the send of a message of more than S bytes is complete. A smaller one is so at once, and so
// is every send of a task runtime or on Merlin.
#pragma once

#include "network/endpoint.hpp"

namespace detour::large {

/// The rules that a script can have.
enum class Rule : std::uint8_t { until_received, until_posted };

/// When its bytes begin to arrive. With queues they have nowhere to go until the receive is posted.
inline Picoseconds arrives(Picoseconds first_byte, Picoseconds posted, const MessageCost& cost) {
    return cost.queued ? std::max(first_byte, posted) : first_byte;
}

/// For detour's own motifs: when the receiver waits for it, and begins to take it in.
inline Picoseconds until_received(Picoseconds arrival, const Endpoint& receiver,
                                  const MessageCost& cost) {
    return receiver.takes_in(arrival, cost);
}

/// For traced programs: when it has arrived and its receive is posted. Real programs rely on that:
/// two ranks each post, send and only then wait.
inline Picoseconds until_posted(Picoseconds arrival, Picoseconds posted, const MessageCost& cost) {
    return later(std::max(arrival, posted), cost.queued ? cost.streaming : 0);
}

/// For GOAL, as in LogGOPSim: when it is matched. The sender's CPU and port are held until then.
inline void until_matched(Picoseconds matched, const Endpoint& sender) {
    sender.cpu = std::max(sender.cpu, matched);
    sender.port = std::max(sender.port, matched);
}

}  // namespace detour::large
