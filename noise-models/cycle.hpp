#pragma once

#include <span>
#include <vector>

#include "noise-models/source.hpp"
#include "noise-models/staircase.hpp"

namespace detour {

struct Detour {
    Picoseconds start;
    Picoseconds duration;

    bool operator==(const Detour&) const = default;
};

inline constexpr std::int64_t most_detours = 100'000'000;

/// A stretch in which the core is free. The core's *level* is the free time it has had so far:
/// inside the gap that is `time - taken`.
struct Gap {
    Picoseconds taken;
    Picoseconds until;

    /// The level at a `time` that lies in this gap or in the busy stretch right after it.
    [[nodiscard]] Picoseconds level(Picoseconds time) const {
        return std::min(time, until) - taken;
    }
};

/// Detours that repeat with a period: a periodic source, bursts, a trace, or a whole schedule.
class Cycle final : public Source {
  public:
    /// The detours start in order within [0, period). They may overlap, and then queue.
    Cycle(std::span<const Detour> detours, Picoseconds period);

    /// One that was measured. `interrupts` is empty, or has the part of each detour that cannot
    /// move.
    Cycle(std::span<const Detour> detours, Picoseconds period,
          std::span<const Picoseconds> interrupts)
        : Cycle(detours, period) {
        interrupts_.emplace(interrupts.begin(), interrupts.end());
    }

    [[nodiscard]] Releases at(RandomKey stream, Picoseconds time) const override;
    void move(Windows& windows, SomeCores cores, const Moments& moments) const override;
    [[nodiscard]] Picoseconds period() const override { return period_; }
    [[nodiscard]] Load load() const override { return load_; }
    [[nodiscard]] const Cycle* cycle() const override { return this; }
    [[nodiscard]] Split split(const SourcePtr& self, Pinned pinned) const override;

    /// Work released in one period.
    [[nodiscard]] Picoseconds work() const { return releases_.back().amount; }

    /// On a core that sees only this source, shifted: the last gap to begin by `time`.
    [[nodiscard]] Gap gap_at(Picoseconds shift, Picoseconds time) const {
        const auto [count, phase] = lap(time - shift - first_busy_, period_);
        const Step* next = busy_by_time_.find(busy_, phase + 1);
        const bool free = next->amount - (next->time - phase) >= next[-1].amount;
        return gap(shift, count, free ? *next : next[-1]);
    }

    /// On such a core: the gap in which `level` is first reached.
    [[nodiscard]] Gap gap_reaching(Picoseconds shift, Picoseconds level) const {
        const auto [count, phase] = lap(level - 1 - shift - first_busy_, period_ - work());
        return gap(shift, count, *busy_by_level_.find(busy_, phase + 1));
    }

    /// Both of those for many cores at once, each with a shift and a start of its own. Gives each
    /// core's end in place of its start, and the end of that gap in place of its shift.
    void finish_all(std::span<Picoseconds> times, std::span<Picoseconds> shifts,
                    Picoseconds work) const;

    /// Fetches what `gap_at` will read for these times, and `gap_reaching` for these levels, each
    /// less its shift. They are overwritten.
    void prefetch(std::span<Picoseconds> times, std::span<Picoseconds> levels) const;

  private:
    [[nodiscard]] Gap gap(Picoseconds shift, std::int64_t laps, Step end) const {
        return {.taken = saturate((Wide{laps} * work()) + end.time - end.amount),
                .until = saturate((Wide{laps} * period_) + end.time + shift + first_busy_)};
    }

    void merge_busy_stretches();

    Picoseconds period_;
    Load load_;
    std::optional<std::vector<Picoseconds>> interrupts_;
    /// Each release with the work before it, closed by the next period's first.
    std::vector<Step> releases_;
    StepIndex<&Step::time> releases_by_time_;
    /// Each busy stretch's start with the level there, both counted from the first of them.
    std::vector<Step> busy_;
    Picoseconds first_busy_ = 0;
    StepIndex<&Step::time> busy_by_time_;
    StepIndex<&Step::amount> busy_by_level_;
};

/// So many equal pieces at the start of every period, with `gap` between one and the next.
SourcePtr train(Picoseconds period, std::int64_t pieces, Picoseconds duration, Picoseconds gap);

}  // namespace detour
