#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/prefetch.hpp"
#include "core/time.hpp"

namespace detour {

/// One corner of a cumulative curve: `amount` has built up by `time`.
struct Step {
    Picoseconds time;
    Picoseconds amount;
};

/// The numbers of the steps among which a key's is.
struct Candidates {
    std::uint32_t first;
    std::uint32_t last;
};

/// Finds a step by one of its two coordinates. A table of equal buckets makes that constant time
/// for evenly spread steps, and bisection within a bucket keeps it logarithmic for any others.
template <Picoseconds Step::* Key>
class StepIndex {
  public:
    StepIndex() = default;

    explicit StepIndex(const std::vector<Step>& steps) : origin_(steps.front().*Key) {
        const std::uint64_t range = distance(steps.back().*Key);
        shift_ = static_cast<int>(std::bit_width(range / (steps.size() + 1)));
        first_.resize((range >> shift_) + 2);
        std::uint32_t step = 0;
        for (std::size_t bucket = 0; bucket < first_.size(); ++bucket) {
            while (step + 1 < steps.size() && distance(steps[step].*Key) >> shift_ < bucket) ++step;
            first_[bucket] = step;
        }
    }

    /// The first step whose key is at least `key`, which must lie within the steps' range.
    [[nodiscard]] const Step* find(const std::vector<Step>& steps, Picoseconds key) const {
        const std::size_t bucket = distance(key) >> shift_;
        const Step* low = &steps[first_[bucket]];
        // Written without a data-dependent branch, which would be mispredicted half the time.
        for (std::size_t count = first_[bucket + 1] - first_[bucket]; count > 3;) {
            const std::size_t half = count / 2;
            low += low[half].*Key < key ? half : 0;
            count -= half;
        }
        low += low->*Key < key;
        low += low->*Key < key;
        low += low->*Key < key;
        return low;
    }

    /// The table, as a value that a loop can keep in registers.
    struct Buckets {
        const std::uint32_t* first;
        Picoseconds origin;
        int shift;

        [[nodiscard]] Candidates of(Picoseconds key) const {
            const std::uint64_t bucket = distance(origin, key) >> shift;
            return {.first = first[bucket], .last = first[bucket + 1]};
        }
    };
    [[nodiscard]] Buckets buckets() const { return {first_.data(), origin_, shift_}; }

    /// The two loads that `find` will make, the first of which the second depends on.
    void prefetch_bucket(Picoseconds key) const { prefetch_line(&first_[distance(key) >> shift_]); }
    void prefetch_step(const std::vector<Step>& steps, Picoseconds key) const {
        prefetch_line(&steps[first_[distance(key) >> shift_]]);
    }

  private:
    static std::uint64_t distance(Picoseconds origin, Picoseconds key) {
        return static_cast<std::uint64_t>(key) - static_cast<std::uint64_t>(origin);
    }
    [[nodiscard]] std::uint64_t distance(Picoseconds key) const { return distance(origin_, key); }

    Picoseconds origin_ = 0;
    int shift_ = 0;
    std::vector<std::uint32_t> first_;
};

}  // namespace detour
