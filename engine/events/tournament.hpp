#pragma once

#include <bit>
#include <vector>

#include "core/time.hpp"

namespace detour {

/// The earliest of a fixed number of times, any of which can change. Ties go to the lower number.
class Tournament {
  public:
    explicit Tournament(std::size_t count)
        : leaves_(std::bit_ceil(count)), entries_(2 * leaves_, Wide{never} << 64) {}

    [[nodiscard]] Picoseconds time() const { return static_cast<Picoseconds>(entries_[1] >> 64); }
    [[nodiscard]] std::size_t winner() const { return static_cast<std::size_t>(entries_[1]); }

    void set(std::size_t number, Picoseconds time) {
        Wide best = (Wide{time} << 64) | number;
        for (std::size_t at = leaves_ + number; at > 0; at /= 2) {
            entries_[at] = best;
            best = std::min(best, entries_[at ^ 1U]);
        }
    }

    /// The same if that is earlier than its present time, and else nothing.
    void lower(std::size_t number, Picoseconds time) {
        const Wide entry = (Wide{time} << 64) | number;
        for (std::size_t at = leaves_ + number; at > 0 && entry < entries_[at]; at /= 2) {
            entries_[at] = entry;
        }
    }

  private:
    std::size_t leaves_;
    std::vector<Wide> entries_;  ///< Each holds a time above a number.
};

}  // namespace detour
