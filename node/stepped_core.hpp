#pragma once

#include <optional>
#include <vector>

#include "node/dispatcher.hpp"
#include "node/timeline.hpp"

namespace detour {

/// What a core has done for the application up to some moment.
struct Served {
    Picoseconds time;  ///< Since it was last asked.
    Picoseconds back;  ///< It gives nothing more before this.
};

/// One core whose scheduler is played along with the run, slice by slice. This serves every
/// policy and every source; a precomputed timeline is the faster way for some.
///
/// Noise comes first on the core. The free time that it leaves pays off the slices that the
/// scheduler has let through, and what is then left over is the application's.
class SteppedCore {
  public:
    /// Runs from the dispatcher's present to time 0, to gather the steady state's backlog. No noise
    /// was waiting at `idle`, which is no later than that present. `own` is a source of that noise
    /// which nothing else keeps. `fills_waits` is the scheduler's, for a core without switches or
    /// work that is released by hand.
    SteppedCore(std::vector<Stream> noise, Picoseconds idle, Dispatcher dispatcher, bool listens,
                SourcePtr own = nullptr, std::optional<Picoseconds> fills_waits = std::nullopt);
    SteppedCore(const SteppedCore&) = delete;
    SteppedCore& operator=(const SteppedCore&) = delete;
    ~SteppedCore();

    /// When application work ends, if no enclave's work is released by hand meanwhile.
    Picoseconds finish(Picoseconds start, Picoseconds work);

    /// The same on many cores: each of `times` goes from a start to an end, and `free_until` gets
    /// each core's. If they have no noise but one cycle, give it.
    static void finish_all(std::span<SteppedCore* const> cores, std::span<Picoseconds> times,
                           std::span<Picoseconds> free_until, Picoseconds work, const Cycle* noise);

    /// Until this moment, work is sure to meet no detour.
    Picoseconds free_until();

    void hear(AppEvent event, Picoseconds time);

    /// The core time that the application could not have had between 0 and `time`.
    Picoseconds stolen(Picoseconds time);

    /// Application work in steps, for engines that release enclaves' work meanwhile: `begin`, and
    /// then `poll` at each moment that it returns, until that is the present.
    void begin(Picoseconds start);
    Picoseconds poll(Picoseconds time, Picoseconds work);

    /// Instead of `poll`, for a step that takes no time but needs the core.
    Picoseconds poll_free(Picoseconds time);

    /// Instead of `poll`, for work that the caller counts: `serve` as often as it likes, and `end`.
    Served serve(Picoseconds time);
    Picoseconds end(Picoseconds time);

    /// Work in steps, of an enclave that has no source.
    void release(std::size_t enclave, Picoseconds time, Picoseconds work);
    Picoseconds poll_enclave(std::size_t enclave, Picoseconds time);

    void advance(Picoseconds time);

    /// The figures from 0 to the latest moment asked about.
    [[nodiscard]] const Dispatcher& dispatcher() const { return dispatcher_; }

  private:
    void pass(Picoseconds time);
    void play(Picoseconds time);

    /// The level at which work that goes on from now has ended at the earliest.
    Picoseconds least_level(Picoseconds work);
    Picoseconds finish_in_steps(Picoseconds start, Picoseconds work);
    [[nodiscard]] Picoseconds unheard_until() const;
    bool fill_wait(Picoseconds start);
    Picoseconds finish_after_wait(Picoseconds start, Picoseconds work);
    Picoseconds finish_in_bulk(Picoseconds work);
    [[nodiscard]] Picoseconds time_of(Picoseconds level) const;
    void prefetch() const;
    static void prefetch_noise(std::span<SteppedCore* const> cores,
                               std::span<const Picoseconds> starts, Picoseconds work,
                               const Cycle& noise);

    // What every piece of work needs comes first, to fill few cache lines.
    Gap gap_{};
    Picoseconds level_ = 0;    ///< Free time that the noise has left.
    Picoseconds debt_ = 0;     ///< Slices that are let through and wait for the core.
    Picoseconds put_off_ = 0;  ///< Those that wait for the application's work to end.
    Picoseconds waits_since_ = 0;
    Picoseconds spare_ = 0;  ///< Time that was left for the application, used or not.
    Picoseconds begun_ = 0;  ///< The spare time at which the application's work began.
    Picoseconds handback_;
    bool listens_;
    bool fills_waits_;
    bool waits_ = false;  ///< Whether the policy has heard so.
    Dispatcher dispatcher_;
    SourcePtr own_;
    std::vector<Stream> noise_;
    Timeline timeline_;
    /// For each enclave, the level at which its last finished piece has really run.
    std::vector<Picoseconds> done_at_;
};

}  // namespace detour
