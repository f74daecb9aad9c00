#pragma once

#include <compare>

#include "core/time.hpp"

namespace detour {

/// How many ranks share their node's NICs and memory with a message. Each count is the traffic of
/// the busiest node over that of the busiest rank, so it need not be whole.
struct Crowd {
    float bytes = 1;     ///< By the bytes that pass through the NICs.
    float messages = 1;  ///< By the messages that do.
    float copies = 1;    ///< By the bytes that are copied within the node.

    auto operator<=>(const Crowd&) const = default;
};

/// What a message's cost depends on, beside its size and its two ends.
struct Traffic {
    Crowd crowd;
    bool collective = false;
    bool reduces = false;  ///< Whether its receiver combines the data with its own.

    auto operator<=>(const Traffic&) const = default;
};

/// What one message costs.
struct MessageCost {
    Picoseconds overhead = 0;  ///< o: the sender's CPU work, after which the first byte leaves.
    Picoseconds per_byte = 0;  ///< xO: the sender's CPU work after that.
    Picoseconds handling = 0;  ///< All the receiver's CPU work.
    Picoseconds streaming =
        0;                ///< The rest of x max(O, G): holds the receiver, but feels no noise.
    Picoseconds gap = 0;  ///< g + xG: holds a port.
    Picoseconds latency = 0;
    /// Whether the ports work beside the CPU. A send then waits in the port's queue and not in the
    /// CPU, and the bytes stream in whatever the receiver is doing.
    bool queued = false;

    /// From the start of the send to the end of the receive, if nothing is in the way.
    [[nodiscard]] Picoseconds end_to_end() const {
        return saturate(Wide{overhead} + latency + handling + streaming);
    }
};

}  // namespace detour
