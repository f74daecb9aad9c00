#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/error.hpp"

namespace detour {

/// A moment or a length of simulated time. A plain integer, so that arrays of it vectorise.
using Picoseconds = std::int64_t;
using Rank = std::int64_t;
using Bytes = std::int64_t;
__extension__ using Wide = __int128;

inline constexpr Picoseconds second = 1'000'000'000'000;
inline constexpr Picoseconds hour = 3600 * second;
inline constexpr Picoseconds day = 24 * hour;
inline constexpr Picoseconds never = std::numeric_limits<Picoseconds>::max();

/// The 18 hours between this and `never` let inner loops add bounded costs without a check.
inline constexpr Picoseconds time_limit = 106 * day;
inline constexpr Picoseconds longest_period = 30 * day;
inline constexpr Picoseconds largest_skew = hour;

[[noreturn]] inline void fail_past_time_limit() {
    throw Error(
        "app: the run goes past 106 days of simulated time, the most that 64 bits of picoseconds "
        "hold. Use fewer or shorter iterations.");
}

/// `a + b` for `b >= 0`, or `never` where that overflows.
inline Picoseconds later(Picoseconds a, Picoseconds b) {
    Picoseconds sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? never : sum;
}

inline Picoseconds saturate(Wide time) {
    return time > never ? never : static_cast<Picoseconds>(time);
}

inline Picoseconds within_limit(Picoseconds time) {
    if (time > time_limit) fail_past_time_limit();
    return time;
}

/// The one place where a real number of picoseconds becomes a time.
inline Picoseconds round_time(double picoseconds) {
    if (!(picoseconds < static_cast<double>(time_limit))) return never;
    if (picoseconds < 0) return std::llround(picoseconds);
    // The same without a call, since every message's costs come by here.
    const auto whole = static_cast<Picoseconds>(picoseconds);
    return whole + (picoseconds - static_cast<double>(whole) >= 0.5 ? 1 : 0);
}

/// `time * numerator / denominator`, to the nearest picosecond.
inline Picoseconds scale(Picoseconds time, std::int64_t numerator, std::int64_t denominator) {
    if (numerator == denominator) return time;
    return saturate((Wide{time} * numerator + denominator / 2) / denominator);
}

/// A moment as a number of whole periods and a phase in [0, period).
struct Lap {
    std::int64_t count;
    Picoseconds phase;
};

inline Lap lap(Picoseconds time, Picoseconds period) {
    const Lap truncated{.count = time / period, .phase = time % period};
    if (truncated.phase >= 0) return truncated;
    return {.count = truncated.count - 1, .phase = truncated.phase + period};
}

}  // namespace detour
