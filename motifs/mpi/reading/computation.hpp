#pragma once

#include "motifs/mpi/reading/cells.hpp"

namespace detour::reading {

/// Tells how much of a rank's time was computation, and not spent in a call or in polling.
class Stopwatch {
  public:
    /// A call that takes time out of computation. One that waits begins with the polls before it.
    struct Call {
        Picoseconds begin;
        Picoseconds end;
        std::uint32_t thread;
        bool sends;
        bool listens = false;
        bool is_idle = false;  ///< It holds up nothing.
    };

    explicit Stopwatch(const Cells& cells);

    /// How long the rank had computed at that time, which is no earlier than the last one asked.
    Picoseconds computed_by(Picoseconds time);

  private:
    std::deque<Call> ahead_;  ///< By when they began to hold up the whole rank.
    Picoseconds blocked_ = 0;
    Picoseconds blocked_until_ = 0;
};

}  // namespace detour::reading
