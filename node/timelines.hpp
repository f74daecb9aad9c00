#pragma once

#include <array>
#include <span>

#include "node/core_plan.hpp"

namespace detour {

/// What a core last learnt of one of its tracks: nothing is released after `last` and before
/// `next`. It only saves lookups: no answer depends on it.
struct Window {
    Picoseconds shift = 0;
    Picoseconds last = 0;
    Picoseconds next = 0;
    Picoseconds before = 0;

    [[nodiscard]] bool holds(Picoseconds time) const {
        // One comparison, where two would make a branch.
        const auto since = [this](Picoseconds moment) {
            return static_cast<std::uint64_t>(moment) - static_cast<std::uint64_t>(last);
        };
        return since(time) - 1 < since(next);
    }
};

/// `Timeline`'s iteration for many cores of one plan, whose tracks are all their detours. Each step
/// is taken for all cores that still need it before the next, so that the processor waits for many
/// lookups at a time and seldom guesses at a branch.
class Timelines {
  public:
    static constexpr std::size_t most_cores = 64;

    struct Core {
        Rank rank;
        Picoseconds free_until;  ///< A moment at which no detour is waiting.
        Window* windows;         ///< One for each track, from `open`.
        Bookmark* marks;         ///< The plan's bookmarks, or null.
    };

    static void open(const CorePlan& plan, Rank rank, std::int64_t thread, Window* windows);

    Timelines(const CorePlan& plan, std::int64_t thread, std::span<Core> cores)
        : plan_(&plan), tracks_(plan.tracks().size()), thread_(thread), cores_(cores) {}

    /// Each of `times` goes from the start of `work` to its end, and each core's `free_until` to
    /// the end of the gap in which that lies.
    void finish(std::span<Picoseconds> times, Picoseconds work);

  private:
    /// A bit for each core. Lists would be slower: each store's place would wait for a comparison.
    using Some = std::uint64_t;
    using Moments = std::array<Picoseconds, most_cores>;

    /// Moves these cores' windows to their `moments_`.
    void ask(Some cores);
    void ask_shifted(std::size_t track, Some cores);
    void ask_each(std::size_t track, Some cores);
    [[nodiscard]] Surroundings answer(std::size_t core) const;
    [[nodiscard]] Stream stream(std::size_t track, std::size_t core) const;

    /// Sets each core's gap to the one that ends at or after its `free_until`.
    void recall(Some all);

    /// Moves each core's gap on to the last one that begins by its start.
    void advance(std::span<const Picoseconds> starts);
    void advance_alone(std::size_t core, Picoseconds start);

    /// Moves these cores' gaps on until they reach their levels, beginning at their `moments_`.
    void reach(Some cores);

    const CorePlan* plan_;
    std::size_t tracks_;
    std::int64_t thread_;
    std::span<Core> cores_;
    std::array<Gap, most_cores> gaps_;
    Moments levels_;
    Moments moments_;
};

}  // namespace detour
