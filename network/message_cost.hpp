#pragma once

#include "core/time.hpp"

namespace detour {

/// What one message costs.
struct MessageCost {
    Picoseconds overhead;   ///< o: CPU work, after which the first byte leaves.
    Picoseconds per_byte;   ///< xO: CPU work.
    Picoseconds streaming;  ///< The rest of x max(O, G): holds the receiver, but feels no noise.
    Picoseconds gap;        ///< g + xG: holds a port.
    Picoseconds latency;
    bool is_large;  ///< Whether a rule of large_messages.hpp applies.

    /// The receiver's CPU work.
    [[nodiscard]] Picoseconds handling() const { return later(overhead, per_byte); }

    /// From the start of the send to the end of the receive, if nothing is in the way.
    [[nodiscard]] Picoseconds end_to_end() const {
        return saturate((2 * Wide{overhead}) + latency + per_byte + streaming);
    }
};

}  // namespace detour
