#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "motifs/patterns/duration.hpp"
#include "motifs/patterns/grids.hpp"
#include "motifs/patterns/pattern.hpp"
#include "node/parallel.hpp"

namespace detour {

struct Communication {
    Pattern pattern;
    bool collective = true;
    /// Computation that is spread evenly over the rounds, between their sends and their waits.
    std::optional<Duration> overlapped;
};

/// Once the last rank is ready, each writes `size` bytes, and all wait for the last of them: at
/// once, or if it is `asynchronous` at the next output or at the end of the run.
struct Output {
    Bytes size = 0;
    std::int64_t every = 1;
    bool asynchronous = false;

    [[nodiscard]] bool due(std::int64_t iteration) const { return (iteration + 1) % every == 0; }
};

/// The part of some work that falls into one of several rounds.
struct Share {
    std::int64_t round = 0;
    std::int64_t rounds = 1;

    [[nodiscard]] Picoseconds of(Picoseconds work) const {
        return rounds == 1 ? work : scale(work, round + 1, rounds) - scale(work, round, rounds);
    }
};

struct Compute {
    Duration duration;
    Parallel how;
    Ranks only{0, never};                ///< The ranks that do it.
    std::optional<std::size_t> draws{};  ///< Keys its draws, in the place of the phase's index.
    Share share{};                       ///< The part of the drawn time that it takes.
};

using Phase = std::variant<Compute, Communication, Wavefront, Output>;

/// What every rank does: these phases, over and over.
struct Program {
    Rank ranks = 1;
    std::int64_t iterations = 1;
    std::vector<Phase> phases;
};

/// From lines such as "compute time=5ms" or "allreduce size=8", the form in which both engines get
/// their programs. "overlap time=5ms" applies to the line after it. Lines that begin with
/// "training" are those of motifs/training/training.hpp.
Program parse_program(Rank ranks, std::int64_t iterations, const std::vector<std::string>& lines,
                      const Lowering& lowering);

/// The mean computation of one of a rank's threads in one iteration.
double typical_compute(const Program& program, std::int64_t threads);

/// The key of the application's computation times.
inline RandomKey compute_key(std::uint64_t seed) { return {seed, Purpose::compute}; }

/// The key of one phase's. Its children are the ranks'.
inline RandomKey phase_key(RandomKey program, std::size_t phase) {
    return program.child(static_cast<std::int64_t>(phase));
}

}  // namespace detour
