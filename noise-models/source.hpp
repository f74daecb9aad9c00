#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "core/time.hpp"
#include "noise-models/windows.hpp"

namespace detour {

/// What a source has done by some moment.
struct Releases {
    Picoseconds
        before;        ///< Work released strictly earlier, counted from a fixed, arbitrary origin.
    Picoseconds next;  ///< The first release at that moment or later.
};

/// An envelope of released work: in a stretch T there is at most `share * T + burst`, plus a
/// random part of variance `variance * T`.
struct Load {
    double share = 0;
    double burst = 0;
    double variance = 0;
    double pieces = 0;  ///< Releases per picosecond.

    Load& operator+=(const Load& other) {
        share += other.share;
        burst += other.burst;
        variance += other.variance;
        pieces += other.pieces;
        return *this;
    }

    /// How long this load can keep busy a server that gives it the share `capacity`. A queue
    /// started empty that long ago is in its steady state: surely for sources that repeat, and
    /// but for a chance of about one in a million for random ones.
    [[nodiscard]] Picoseconds lookback(double capacity) const {
        constexpr double squared_deviations = 25;
        const double slack = capacity - share;
        if (slack <= 0) return longest_period;
        const double time = (2 * burst / slack) + (squared_deviations * variance / (slack * slack));
        return std::min(round_time(time), longest_period);
    }
};

struct Bookmark;
class Cycle;
class Source;
using SourcePtr = std::shared_ptr<const Source>;

/// The length up to which a source's pieces stay on their core where noise can be moved away: 0 for
/// none, and `never` for all. Without a value the source knows.
using Pinned = std::optional<Picoseconds>;

/// A source's work in two parts, each with the period and the times of the whole. Either may be
/// null.
struct Split {
    SourcePtr pinned;
    SourcePtr movable;
};

/// Releases pieces of CPU work, from the infinite past on. Immutable and shared by all cores.
class Source {
  public:
    virtual ~Source() = default;

    /// Costs no more than the logarithm of the number of releases between 0 and `time`.
    [[nodiscard]] virtual Releases at(RandomKey stream, Picoseconds time) const = 0;

    /// Moves the windows of some cores to their moments, for a source that has the same releases in
    /// all streams.
    virtual void move(Windows& windows, SomeCores cores, const Moments& moments) const {
        for_each_core(cores, [&](std::size_t core) {
            const Picoseconds time = moments[core] - windows.shift[core];
            const auto [before, next] = at({}, time);
            // The last release may have been a moment ago.
            windows.last[core] = moments[core] - 1;
            windows.next[core] = saturate(Wide{moments[core]} + next - time);
            windows.before[core] = before;
        });
    }

    static constexpr std::size_t most_at_once = 128;

    /// Whether it answers sooner with a bookmark, which must serve no other stream.
    [[nodiscard]] virtual bool takes_bookmark() const { return false; }
    [[nodiscard]] virtual Releases at_bookmark(RandomKey stream, Picoseconds time,
                                               Bookmark& /*mark*/) const {
        return at(stream, time);
    }

    /// The span over which offsets are drawn: the period, the mean period or a trace's length.
    [[nodiscard]] virtual Picoseconds period() const = 0;
    [[nodiscard]] virtual Load load() const = 0;

    /// This source, if it repeats exactly every `period()`.
    [[nodiscard]] virtual const Cycle* cycle() const { return nullptr; }

    /// Whether it has work at all times instead of releasing pieces.
    [[nodiscard]] virtual bool endless() const { return false; }

    /// Whether it releases work at a steady rate, so that there are no pieces to list.
    [[nodiscard]] virtual bool steady() const { return false; }

    /// For such a source: the highest rate.
    [[nodiscard]] virtual double peak_rate() const { return load().share; }

    /// As noise: the source that a node really has.
    [[nodiscard]] virtual const Source* on_node(std::int64_t /*node*/) const { return this; }

    /// As noise: whether it lowers the speed at all times, and then on which ranks.
    [[nodiscard]] virtual bool permanent() const { return false; }
    [[nodiscard]] virtual bool afflicts(RandomKey /*key*/, Rank /*rank*/,
                                        std::int64_t /*node*/) const {
        return true;
    }

    /// As noise: what stays on its core, and what can leave. `self` holds this source.
    [[nodiscard]] virtual Split split(const SourcePtr& self, Pinned pinned) const {
        if (steady() || pinned == never) return {.pinned = self, .movable = nullptr};
        require(pinned.value_or(0) == 0,
                "its pieces' lengths are drawn, so pinned cannot be a time. Give true or false, or "
                "describe the short and the long ones as two sources.");
        return {.pinned = nullptr, .movable = self};
    }
};

/// A source as one core sees it.
struct Stream {
    const Source* source;
    RandomKey key;
    Picoseconds shift;  ///< How much later than the source's own clock releases come.
    Bookmark* bookmark = nullptr;

    [[nodiscard]] Releases at(Picoseconds time) const {
        const Releases own = bookmark != nullptr ? source->at_bookmark(key, time - shift, *bookmark)
                                                 : source->at(key, time - shift);
        if (own.next == never) return own;
        return {.before = own.before, .next = saturate(Wide{own.next} + shift)};
    }
};

/// How far the releases of one core or node are from the others': anywhere in the period
/// (no value), or by a normal error with this deviation.
using Skew = std::optional<Picoseconds>;

void require_period(Picoseconds period);
void require_skew(Skew skew);

/// A speed as the share of time that is lost, in parts of 2^52.
class Loss {
  public:
    explicit Loss(double speed) : parts_(std::llround((1 - speed) * 0x1p52)) {}

    [[nodiscard]] Picoseconds in(Picoseconds time) const {
        return static_cast<Picoseconds>((Wide{time} * parts_) >> 52);
    }

  private:
    std::int64_t parts_;
};

}  // namespace detour
