#pragma once

#include <cstdint>
#include <vector>

#include "storage/io_pattern.hpp"

namespace detour {

/// Periods that differ by this share are one: only rounding set them apart.
inline constexpr double period_rounding = 1e-12;

/// What patterns are compared by.
struct PatternFigures {
    Seconds period = 0;
    Seconds least_period = 0;  ///< No shorter one has room for the same instances.
    std::int64_t left_out = 0;
    double computing = 0;  ///< Nodes, as a mean over the period.
    double dilation = 0;   ///< Among the jobs that it holds.
};

PatternFigures figures_of(const PatternProblem& problem, const IoPattern& pattern);

/// The time that these instances need of the file system, or of their job if that is more.
Seconds least_period(const PatternProblem& problem, const std::vector<std::int64_t>& instances);

/// Looks for a better pattern than `found` between the periods that were `tried`. Those fit their
/// instances with room to spare, so which of them is the most efficient is partly luck.
///
/// The result has no more dilation than `found`, and has less efficiency only if the dilation falls
/// by a hundred times that share.
IoPattern tuned(const PatternProblem& problem, const PeriodRange& range,
                std::vector<PatternFigures> tried, IoPattern found, std::int64_t steps);

}  // namespace detour
