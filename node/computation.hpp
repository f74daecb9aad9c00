// A computation on all of a rank's threads.
#pragma once

#include <vector>

#include "node/cores.hpp"
#include "node/parallel.hpp"

namespace detour {

/// One that is followed from moment to moment. It never takes a core past the present, so it also
/// serves engines that release enclaves' work meanwhile.
class Computation {
  public:
    /// The threads turn to it at `start`.
    Computation(Cores& cores, Rank rank, Picoseconds start);

    /// Gives it its work, which may be known only later: at any time before it could have ended.
    void assign(Picoseconds work, const Parallel& how);
    [[nodiscard]] bool assigned() const { return !crews_.empty(); }

    /// The next moment to ask at, or `now` if it has ended.
    Picoseconds poll(Picoseconds now);

  private:
    struct Thread {
        Cores* cores;
        std::size_t domain;
        Speed speed = full_speed;
        Picoseconds back = 0;
        Picoseconds used = 0;
    };

    /// Threads that share their work: each alone, or all together.
    struct Crew {
        std::span<Thread> threads;
        Wide left;  ///< Picoseconds times speed.
        Picoseconds polled;
        Picoseconds due;  ///< `never` once it is done.
    };

    void begin_threads();
    void begin_region();
    void update(Crew& crew, Picoseconds now);

    /// Returns until when they hold.
    Picoseconds set_speeds(std::span<Thread> threads, Picoseconds now);

    /// If no further detour begins.
    static Picoseconds earliest_end(const Crew& crew);

    Cores* cores_;
    Rank rank_;
    Picoseconds start_;  ///< Of the present region.
    Picoseconds work_ = 0;
    Parallel how_;
    std::int64_t region_ = 0;
    std::vector<Thread> threads_;
    std::vector<Crew> crews_;
};

Picoseconds compute_on_threads(Cores& cores, Rank rank, Picoseconds start, Picoseconds work,
                               const Parallel& how);

/// When a computation ends, if no enclave's work is released by hand meanwhile.
inline Picoseconds compute(Cores& cores, Rank rank, Picoseconds start, Picoseconds work,
                           const Parallel& how = in_one_piece) {
    const Picoseconds end = cores.model().layout().threads == 1 && how.memory == 0
                                ? cores.finish(rank, start, work)
                                : compute_on_threads(cores, rank, start, work, how);
    if (Lags* lags = cores.lags()) [[unlikely]]
        lags->computed(rank, end - start);
    return end;
}

}  // namespace detour
