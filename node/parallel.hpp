#pragma once

#include "core/time.hpp"

namespace detour {

/// How a rank's threads run a computation.
struct Parallel {
    std::int64_t regions = 1;  ///< Equal parts, after each of which the threads meet.
    bool dynamic = false;      ///< Whether threads take on each other's work within a region.
    bool divided = false;      ///< Whether the work is the rank's, and not each thread's.
    double memory = 0;         ///< The bytes a second that a thread draws at full speed.

    /// One thread's even part of one region.
    [[nodiscard]] Picoseconds part(Picoseconds work, std::int64_t threads,
                                   std::int64_t region) const {
        const Picoseconds each = divided ? scale(work, 1, threads) : work;
        return regions == 1 ? each
                            : scale(each, region + 1, regions) - scale(each, region, regions);
    }
};

/// Every thread does the same work once, without needing memory.
inline constexpr Parallel in_one_piece;

}  // namespace detour
