// Sources with independent random gaps and durations.
//
// Drawing the gaps one by one would make a long computation cost as much as the detours in it.
// Instead the total of a block of 2^k gaps is drawn first and then split in halves, each by its
// exact conditional law, down to the one gap that holds the moment asked for.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>

#include "noise-models/bookmark.hpp"
#include "noise-models/source.hpp"

namespace detour::renewal {

/// 2^depth consecutive gaps, each of which opens with a release. It covers (start, end].
template <class Time>
struct Block {
    Time start;
    Time end;
    Time work_before;
    Time work_after;
    RandomKey key;
    int depth;

    [[nodiscard]] bool holds(Picoseconds time) const { return start < time && time <= end; }
};

/// The outer blocks can outlast 64 bits of picoseconds. The inner ones are faster without more.
inline std::optional<Block<Picoseconds>> narrowed(const Block<Wide>& block) {
    const auto fits = [](Wide from, Wide to) {
        return from >= -never && to <= never && to - from <= never;
    };
    if (!fits(block.start, block.end) || !fits(block.work_before, block.work_after))
        return std::nullopt;
    return {{saturate(block.start), saturate(block.end), saturate(block.work_before),
             saturate(block.work_after), block.key, block.depth}};
}

/// The counters that one block's key serves.
enum Draw : std::uint8_t { gap_total, gap_split, work_total, work_split, position, retries };

inline Wide nearest(double value, Wide most) {
    return std::clamp(static_cast<Wide>(std::round(value)), Wide{0}, most);
}

inline Picoseconds nearest(double value, Picoseconds most) {
    if (value >= static_cast<double>(time_limit)) return saturate(nearest(value, Wide{most}));
    return value > 0 ? std::min(round_time(value), most) : 0;
}

/// As `std::ldexp(1, exponent)`, without a call.
inline double two_to(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52);
}

/// Normal values. Where a half would come out negative it is 0 and the other half takes the
/// total, so the mean holds however wide the deviation.
struct NormalLaw {
    Picoseconds mean;
    double sd;

    [[nodiscard]] Wide total(RandomKey key, Draw draw, int depth) const {
        const Wide expected = Wide{mean} << depth;
        if (sd == 0) return expected;
        const double error = key.normal(draw) * sd * std::sqrt(two_to(depth));
        return std::max(Wide{0}, expected + static_cast<Wide>(error));
    }

    template <class Time>
    [[nodiscard]] Time first_half(RandomKey key, Draw draw, int depth, Time total) const {
        if (sd == 0) return total / 2;
        const double error = key.normal(draw) * sd * std::sqrt(two_to(depth - 2));
        return nearest((static_cast<double>(total) / 2) + error, total);
    }

    /// The gap that holds a given moment: one of length x is met x times as often.
    [[nodiscard]] Wide covering(RandomKey key) const {
        const double longest = static_cast<double>(mean) + (9 * sd);
        for (std::int64_t attempt = retries;; attempt += 2) {
            const double gap = static_cast<double>(mean) + (sd * key.normal(attempt));
            if (key.uniform(attempt + 1) * longest <= gap) return nearest(gap, Wide{never});
        }
    }
};

struct ExponentialLaw {
    Picoseconds mean;

    /// A gamma variate, by the method of Marsaglia and Tsang (2000).
    [[nodiscard]] Wide total(RandomKey key, Draw /*draw*/, int depth) const {
        const double d = two_to(depth) - (1.0 / 3);
        for (std::int64_t attempt = retries;; attempt += 2) {
            const double x = key.normal(attempt);
            const double root = 1 + (x / std::sqrt(9 * d));
            const double v = root * root * root;
            if (v > 0 &&
                -key.exponential(attempt + 1) < (x * x / 2) + (d * (1 - v + std::log(v)))) {
                return static_cast<Wide>(d * v * static_cast<double>(mean));
            }
        }
    }

    /// A symmetric beta variate, by the method of Ulrich (1984).
    template <class Time>
    [[nodiscard]] static Time first_half(RandomKey key, Draw draw, int depth, Time total) {
        const double power = -2 * key.exponential(draw) / (two_to(depth) - 1);
        const double fraction = (1 + (std::sqrt(-std::expm1(power)) * key.cosine(draw))) / 2;
        return nearest(fraction * static_cast<double>(total), total);
    }

    [[nodiscard]] Wide covering(RandomKey key) const {
        const double gap = key.exponential(retries) + key.exponential(retries + 1);
        return static_cast<Wide>(gap * static_cast<double>(mean));
    }
};

template <class GapLaw>
class Renewal final : public Source {
  public:
    Renewal(GapLaw gaps, double gap_sd, NormalLaw work) : gaps_(gaps), work_(work) {
        require_period(gaps.mean);
        require(work.mean >= 0 && work.sd >= 0 && gap_sd >= 0,
                "a time is negative. Give 0 or more.");
        require(work.mean <= gaps.mean,
                "the duration is longer than the period. Shorten it or lengthen the period. In an "
                "enclave, Busy stands for work that never ends.");
        const auto period = static_cast<double>(gaps.mean);
        const auto duration = static_cast<double>(work.mean);
        require(gap_sd <= 3 * period && work.sd <= 3 * duration,
                "a deviation is more than three times its mean, which no normal law of positive "
                "times can have. Lower it, or use a Trace.");
        const double share = duration / period;
        load_ = {.share = share,
                 .burst = 4 * (duration + (2 * work.sd)),
                 .variance = ((work.sd * work.sd) + (share * share * gap_sd * gap_sd)) / period,
                 .pieces = 1 / period};
    }

    [[nodiscard]] Releases at(RandomKey stream, Picoseconds time) const override {
        // Questions come in runs about one stream, so each thread has bookmarks to lend.
        struct Loan {
            std::uint64_t source = 0;
            RandomKey stream;
            Bookmark mark;
            std::array<Bookmark::Fork, 63> forks;
        };
        thread_local std::array<Loan, 8> loans;
        Loan& loan = loans.at(id_ % loans.size());
        if (loan.source != id_ || loan.stream != stream)
            loan.mark = {.forks = loan.forks.data(), .room = static_cast<int>(loan.forks.size())};
        loan.source = id_;
        loan.stream = stream;
        return at_bookmark(stream, time, loan.mark);
    }

    [[nodiscard]] bool takes_bookmark() const override { return true; }

    [[nodiscard]] Releases at_bookmark(RandomKey stream, Picoseconds time,
                                       Bookmark& mark) const override {
        if (mark.holds(time)) return {.before = mark.work_after, .next = mark.end};
        if (const auto block = climb(mark, time)) return descend(*block, time, mark);
        for (Block<Wide> block = outermost(stream, time);; halve(block, time)) {
            if (const auto inner = block.depth <= mark.room ? narrowed(block) : std::nullopt) {
                mark.known = block.depth;
                return descend(*inner, time, mark);
            }
            if (block.depth == 0) {
                mark = {.forks = mark.forks, .room = mark.room};
                return {.before = saturate(block.work_after), .next = saturate(block.end)};
            }
        }
    }

    [[nodiscard]] Picoseconds period() const override { return gaps_.mean; }
    [[nodiscard]] Load load() const override { return load_; }

    [[nodiscard]] Split split(const SourcePtr& self, Pinned pinned) const override {
        if (work_.sd == 0 && pinned) pinned = work_.mean <= *pinned ? never : 0;
        return Source::split(self, pinned);
    }

  private:
    /// The gap around time 0 has ever larger blocks on both its sides.
    [[nodiscard]] Block<Wide> outermost(RandomKey stream, Picoseconds time) const {
        const RandomKey key = stream.child(0);
        const Wide length = gaps_.covering(key);
        const Wide start = -nearest(key.uniform(position) * static_cast<double>(length), length);
        Block<Wide> block{.start = start,
                          .end = start + length,
                          .work_before = 0,
                          .work_after = work_.total(key, work_total, 0),
                          .key = key,
                          .depth = 0};
        const bool forward = time > block.end;
        for (int index = 1; !block.holds(time); ++index) {
            block.key = stream.child(forward ? index : -index);
            block.depth = 5 + (3 * index);
            const Wide span = gaps_.total(block.key, gap_total, block.depth);
            const Wide work = work_.total(block.key, work_total, block.depth);
            block.start = forward ? block.end : block.start - span;
            block.end = block.start + span;
            block.work_before = forward ? block.work_after : block.work_before - work;
            block.work_after = block.work_before + work;
        }
        return block;
    }

    /// Keeps the half that holds `time`, and tells whether that is the second.
    template <class Time>
    bool halve(Block<Time>& block, Picoseconds time) const {
        const Time middle = block.start + gaps_.first_half(block.key, gap_split, block.depth,
                                                           block.end - block.start);
        const Time work =
            block.work_before + work_.first_half(block.key, work_split, block.depth,
                                                 block.work_after - block.work_before);
        const bool is_second = time > middle;
        block = {.start = is_second ? middle : block.start,
                 .end = is_second ? block.end : middle,
                 .work_before = is_second ? work : block.work_before,
                 .work_after = is_second ? block.work_after : work,
                 .key = block.key.child(is_second ? 1 : 0),
                 .depth = block.depth - 1};
        return is_second;
    }

    /// The half that holds `time` among those that a bookmark has not taken, which it now takes.
    static std::optional<Block<Picoseconds>> climb(Bookmark& mark, Picoseconds time) {
        Block<Picoseconds> taken{mark.start, mark.end, mark.work_before, mark.work_after, {}, 0};
        for (int depth = 0; depth < mark.known; ++depth) {
            Bookmark::Fork& fork = mark.forks[depth];
            const bool was_second = ((mark.turns >> depth) & 1) != 0;
            Block<Picoseconds> both = taken;
            both.start = was_second ? fork.time : taken.start;
            both.end = was_second ? taken.end : fork.time;
            both.work_before = was_second ? fork.work : taken.work_before;
            both.work_after = was_second ? taken.work_after : fork.work;
            if (!both.holds(time)) {
                taken = both;
                continue;
            }
            mark.turns ^= std::uint64_t{1} << depth;
            fork.time = was_second ? taken.end : taken.start;
            fork.work = was_second ? taken.work_after : taken.work_before;
            if (was_second)
                return {{both.start, taken.start, both.work_before, taken.work_before,
                         fork.key.child(0), depth}};
            return {
                {taken.end, both.end, taken.work_after, both.work_after, fork.key.child(1), depth}};
        }
        return std::nullopt;
    }

    Releases descend(Block<Picoseconds> block, Picoseconds time, Bookmark& mark) const {
        mark.turns &= ~std::uint64_t{0} << block.depth;
        while (block.depth > 0) {
            const Block<Picoseconds> whole = block;
            const bool is_second = halve(block, time);
            mark.turns |= static_cast<std::uint64_t>(is_second) << block.depth;
            mark.forks[block.depth] = {.time = is_second ? whole.start : whole.end,
                                       .work = is_second ? whole.work_before : whole.work_after,
                                       .key = whole.key};
        }
        mark.start = block.start;
        mark.end = block.end;
        mark.work_before = block.work_before;
        mark.work_after = block.work_after;
        return {.before = block.work_after, .next = block.end};
    }

    /// Not the address, which a later source may reuse while a bookmark is still lent to this one.
    static std::uint64_t next_id() {
        static std::atomic<std::uint64_t> last{0};
        return ++last;
    }

    GapLaw gaps_;
    NormalLaw work_;
    Load load_;
    std::uint64_t id_ = next_id();
};

}  // namespace detour::renewal
