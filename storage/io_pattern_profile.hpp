#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "storage/io_model.hpp"

namespace detour {

/// A stretch of a transfer at one bandwidth. It lies within the period.
struct IoPiece {
    Seconds start = 0;
    Seconds end = 0;
    double bandwidth = 0;
};

/// A way to move one volume. Its own times run on past the end of the period.
struct IoFit {
    Seconds start = 0;
    Seconds end = 0;
    std::vector<IoPiece> pieces;
};

/// A volume to move at up to `cap`, between two moments at most a period apart.
struct IoNeed {
    double volume = 0;
    double cap = 0;
    Seconds earliest = 0;
    Seconds deadline = 0;
};

/// The bandwidth that one more job could get at each moment of a period that repeats, without
/// taking any from those that are there.
class IoProfile {
  public:
    IoProfile(Seconds period, double bandwidth, double interference);

    /// Takes what is free from `earliest` on, so that the bandwidth may vary.
    bool fit_greedily(const IoNeed& need, IoFit& fit);
    /// Starts at `earliest`, at the highest bandwidth that stays free to the end.
    bool fit_steadily(const IoNeed& need, IoFit& fit);
    void take(const IoPiece& piece);

    /// The first moment at which anything is free, or else the end of the period.
    [[nodiscard]] Seconds first_free() const { return first_free_; }
    /// The next moment at which more is free than just before, if one comes before `limit`.
    std::optional<Seconds> next_rise(Seconds after, Seconds limit);
    /// The next at which a piece starts or ends, or else the end of the period.
    Seconds next_change(Seconds after);

    /// Moments this close are one: only rounding set them apart.
    [[nodiscard]] Seconds slack() const { return slack_; }
    /// The work done so far, in stretches looked at.
    [[nodiscard]] std::int64_t steps() const { return steps_; }

  private:
    struct Stretch {
        double free = 0;
        std::size_t jobs = 0;
    };
    using Stretches = std::map<Seconds, Stretch>;
    /// A moment, as the start of its period, the time since, and the stretch that holds it.
    struct Cursor {
        Seconds lap = 0;
        Seconds at = 0;
        Stretches::iterator stretch;

        [[nodiscard]] Seconds time() const { return lap + at; }
        [[nodiscard]] double free() const { return stretch->second.free; }
    };

    Cursor seek(Seconds time);
    void advance(Cursor& cursor);
    /// The same, but in one step over all that lies before `first_free`.
    void advance_over_full(Cursor& cursor);
    [[nodiscard]] Seconds end_of(const Cursor& cursor) const;
    [[nodiscard]] std::optional<Seconds> end_within(const Cursor& cursor, Seconds length) const;
    Stretches::iterator split(Seconds at);

    Seconds period_;
    double bandwidth_;
    double interference_;
    Seconds slack_;
    double negligible_;
    Stretches free_;
    Seconds first_free_ = 0;
    std::int64_t steps_ = 0;
};

}  // namespace detour
