// Sources with independent random gaps and durations.
//
// Drawing the gaps one by one would make a long computation cost as much as the detours in it.
// Instead the total of a block of 2^k gaps is drawn first and then split in halves, each by its
// exact conditional law, down to the one gap that holds the moment asked for.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "noise-models/source.hpp"

namespace detour::renewal {

/// 2^depth consecutive gaps, each of which opens with a release. It covers (start, end].
struct Block {
    Wide start;
    Wide end;
    Wide work_before;
    Wide work_after;
    RandomKey key;
    int depth;

    [[nodiscard]] bool holds(Picoseconds time) const { return start < time && time <= end; }
};

/// The blocks that led to the last answer. Queries come in runs close to each other.
struct Path {
    std::uint64_t source = 0;
    RandomKey stream;
    std::size_t length = 0;
    std::array<Block, 80> blocks{};
};

/// The counters that one block's key serves.
enum Draw : std::uint8_t { gap_total, gap_split, work_total, work_split, position, retries };

inline Wide nearest(double value, Wide most) {
    return std::clamp(static_cast<Wide>(std::round(value)), Wide{0}, most);
}

/// Normal values. Where a half would come out negative it is 0 and the other half takes the
/// total, so the mean holds however wide the deviation.
struct NormalLaw {
    Picoseconds mean;
    double sd;

    [[nodiscard]] Wide total(RandomKey key, Draw draw, int depth) const {
        const Wide expected = Wide{mean} << depth;
        const double error = key.normal(draw) * sd * std::sqrt(std::ldexp(1, depth));
        return std::max(Wide{0}, expected + static_cast<Wide>(error));
    }

    [[nodiscard]] Wide first_half(RandomKey key, Draw draw, int depth, Wide total) const {
        if (sd == 0) return total / 2;
        const double error = key.normal(draw) * sd * std::sqrt(std::ldexp(1, depth - 2));
        return nearest((static_cast<double>(total) / 2) + error, total);
    }

    /// The gap that holds a given moment: one of length x is met x times as often.
    [[nodiscard]] Wide covering(RandomKey key) const {
        const double longest = static_cast<double>(mean) + (9 * sd);
        for (std::int64_t attempt = retries;; attempt += 2) {
            const double gap = static_cast<double>(mean) + (sd * key.normal(attempt));
            if (key.uniform(attempt + 1) * longest <= gap) return nearest(gap, never);
        }
    }
};

struct ExponentialLaw {
    Picoseconds mean;

    /// A gamma variate, by the method of Marsaglia and Tsang (2000).
    [[nodiscard]] Wide total(RandomKey key, Draw /*draw*/, int depth) const {
        const double d = std::ldexp(1, depth) - (1.0 / 3);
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
    [[nodiscard]] static Wide first_half(RandomKey key, Draw draw, int depth, Wide total) {
        const double power = -2 * key.exponential(draw) / (std::ldexp(1, depth) - 1);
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
        thread_local std::array<Path, 8> paths;
        Path& path = paths.at(id_ % paths.size());
        if (path.source != id_ || path.stream != stream) path.length = 0;
        path.source = id_;
        path.stream = stream;
        while (path.length > 0 && !path.blocks.at(path.length - 1).holds(time)) --path.length;
        if (path.length == 0) path.blocks.at(path.length++) = outermost(stream, time);
        while (path.blocks.at(path.length - 1).depth > 0) {
            path.blocks.at(path.length) = half(path.blocks.at(path.length - 1), time);
            ++path.length;
        }
        const Block& gap = path.blocks.at(path.length - 1);
        return {.before = saturate(gap.work_after), .next = saturate(gap.end)};
    }

    [[nodiscard]] Picoseconds period() const override { return gaps_.mean; }
    [[nodiscard]] Load load() const override { return load_; }

    [[nodiscard]] Split split(const SourcePtr& self, Pinned pinned) const override {
        if (work_.sd == 0 && pinned) pinned = work_.mean <= *pinned ? never : 0;
        return Source::split(self, pinned);
    }

  private:
    /// The gap around time 0 has ever larger blocks on both its sides.
    [[nodiscard]] Block outermost(RandomKey stream, Picoseconds time) const {
        const RandomKey key = stream.child(0);
        const Wide length = gaps_.covering(key);
        const Wide start = -nearest(key.uniform(position) * static_cast<double>(length), length);
        Block block{.start = start,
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

    [[nodiscard]] Block half(Block block, Picoseconds time) const {
        const Wide middle = block.start + gaps_.first_half(block.key, gap_split, block.depth,
                                                           block.end - block.start);
        const Wide work =
            block.work_before + work_.first_half(block.key, work_split, block.depth,
                                                 block.work_after - block.work_before);
        const bool first = time <= middle;
        (first ? block.end : block.start) = middle;
        (first ? block.work_after : block.work_before) = work;
        block.key = block.key.child(first ? 0 : 1);
        --block.depth;
        return block;
    }

    /// Not the address, which a later source may reuse while a path is still cached.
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
