#pragma once

#include <optional>
#include <span>

#include "noise-models/cycle.hpp"
#include "noise-models/source.hpp"

namespace detour {

/// When a core is free, given the streams whose work queues for it.
///
/// With A(t) the work released before t, the core's level at t is the largest s - A(s) for any
/// s <= t. So a level is reached at the least t with t = level + A(t), and iterating that equation
/// closes in geometrically, however many detours lie between.
class Timeline {
  public:
    /// The streams' shares must sum to less than 1.
    explicit Timeline(std::span<const Stream> streams)
        : streams_(streams), only_(streams.size() == 1 ? streams[0].source->cycle() : nullptr) {}

    /// The last gap to begin by `time`, given an earlier one.
    [[nodiscard]] Gap advance(Gap gap, Picoseconds time) const {
        if (only_ != nullptr) return only_->gap_at(streams_[0].shift, time);
        return time <= gap.until ? gap : search(gap, time);
    }

    /// The same, given only an earlier moment at which no work was waiting.
    [[nodiscard]] Gap advance(Picoseconds idle, Picoseconds time) const {
        return advance(only_ != nullptr ? Gap{} : released(idle), time);
    }

    /// The gap in which `level` is reached, at the time `level + taken`, given an earlier one.
    [[nodiscard]] Gap reach(Gap gap, Picoseconds level) const {
        if (Wide{level} + gap.taken <= std::min(gap.until, time_limit)) return gap;
        if (only_ != nullptr) {
            gap = only_->gap_reaching(streams_[0].shift, within_limit(level));
            within_limit(saturate(Wide{level} + gap.taken));
            return gap;
        }
        const std::optional<Gap> found = reach_by(gap, level, time_limit);
        if (!found) fail_past_time_limit();
        return *found;
    }

    /// `advance` past the end of a gap whose `taken` is the sum of the streams' `before`, as it is
    /// unless the only stream repeats.
    [[nodiscard]] Gap search(Gap gap, Picoseconds time) const;

  private:
    [[nodiscard]] Gap released(Picoseconds time) const;
    [[nodiscard]] std::optional<Gap> reach_by(Gap gap, Picoseconds level, Picoseconds limit) const;

    std::span<const Stream> streams_;
    const Cycle* only_;
};

}  // namespace detour
