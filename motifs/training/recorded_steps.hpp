#pragma once

#include <span>
#include <string>

#include "motifs/patterns/script.hpp"

namespace detour {

/// One thing that a worker of a recorded training job does.
struct WorkerStep {
    enum Kind : std::uint8_t {
        work,      ///< For `amount` picoseconds.
        announce,  ///< Tells `peer` that it has come to the transfer with the number `amount`.
        await,     ///< Waits until `peer` has said that.
        join,      ///< Waits for `amount` workers, which are `stride` apart from `peer` on.
        end_step   ///< Waits for all.
    };

    std::int64_t worker;
    std::int64_t kind;
    std::int64_t amount;
    Rank peer;
    Rank stride;
    std::int64_t step;  ///< Its number in the trace.
};

/// From the numbers of the steps, worker after worker. Both engines get a trace in this form. The
/// lengths hold the time of all transfers, so the messages are empty, and only make workers wait.
Scripts replay_training(std::span<const std::int64_t> packed, Rank ranks, const std::string& name);

}  // namespace detour
