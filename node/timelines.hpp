#pragma once

#include <span>

#include "node/core_plan.hpp"
#include "noise-models/windows.hpp"

namespace detour {

/// `Timeline`'s iteration for a batch of cores of one plan, whose tracks are all their detours.
/// Each step is taken for all cores before the next, by vector instructions, and changes nothing
/// for those that are done. So the processor waits for many lookups at a time and seldom guesses at
/// a branch.
class Timelines {
  public:
    struct Core {
        Rank rank;
        Window* windows;  ///< One for each track, from `open`. Null if the core keeps none.
        Bookmark* marks;  ///< The plan's bookmarks, or null.
    };

    static void open(const CorePlan& plan, Rank rank, std::int64_t thread, Window* windows);

    Timelines(const CorePlan& plan, std::int64_t thread, std::span<const Core> cores);

    /// Each of `times` goes from the start of `work` to its end. Each of `free_until` goes from a
    /// moment at which no detour is waiting to the end of the gap in which the work ends.
    void finish(std::span<Picoseconds> times, std::span<Picoseconds> free_until, Picoseconds work);

  private:
    void fetch_windows();
    void keep_windows() const;

    /// Moves the windows of all tracks, or of one, to the cores' moments. False if none had to
    /// move.
    void ask();
    bool ask(std::size_t track);
    void ask_each(std::size_t track, SomeCores cores);
    [[nodiscard]] Stream stream(std::size_t track, std::size_t core) const;

    /// Moves the moments and windows on until they reach the levels.
    void reach();

    /// For cores that may have had work waiting at their start: finds their level there, and aims
    /// at that and `work`. Their levels must be no higher than it, and reached.
    void settle(SomeCores cores, const Moments& starts, const Moments& hints, Picoseconds work);
    [[nodiscard]] Gap gap(std::size_t core) const;
    [[nodiscard]] Gap search_alone(std::size_t core, Picoseconds hint, Picoseconds start) const;

    const CorePlan* plan_;
    std::int64_t thread_;
    std::span<const Core> cores_;
    std::span<Windows> tracks_;
    std::array<SomeCores, most_noise_sources + most_enclaves + 1> moved_;  ///< By track.
    Moments levels_;
    Moments moments_;
};

}  // namespace detour
