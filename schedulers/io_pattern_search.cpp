#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "schedulers/io_pattern.hpp"

namespace detour {
namespace {

constexpr double period_rounding = 1e-12;

double computing_nodes(const PatternProblem& problem, const IoPattern& pattern) {
    double work = 0;
    for (std::size_t index = 0; index < problem.jobs.size(); ++index) {
        const PeriodicJob& job = problem.jobs[index];
        work += job.nodes * job.compute * static_cast<double>(pattern.instances[index]);
    }
    return work / pattern.period;
}

bool is_better(const PatternProblem& problem, const IoPattern& pattern, const IoPattern& best) {
    const auto left_out = std::ranges::count(pattern.instances, 0);
    if (const auto least = std::ranges::count(best.instances, 0); left_out != least) {
        return left_out < least;
    }
    return computing_nodes(problem, pattern) >
           computing_nodes(problem, best) * (1 + period_rounding);
}

/// PerSched's last stage: the same instances in a shorter period, even one below the range.
void shrink(const PatternProblem& problem, const PeriodRange& range, std::int64_t steps,
            IoPattern& best) {
    const Seconds found = best.period;
    // There are 1 / step of these down to the period that was tried before.
    const Seconds cut = (found - found / (1 + range.step)) / std::max(1.0, 1 / range.step);
    for (std::int64_t cuts = 1;; ++cuts) {
        const Seconds period = found - static_cast<double>(cuts) * cut;
        if (period <= 0) return;
        auto pattern = fill_period(problem, period, steps);
        if (!pattern || pattern->instances != best.instances) return;
        best = std::move(*pattern);
    }
}

}  // namespace

PatternSearch search_periods(const PatternProblem& problem, const PeriodRange& range,
                             std::int64_t most_steps) {
    require(range.shortest > 0 && std::isfinite(range.longest) && 1 + range.step > 1,
            "periods: the shortest or the step is 0, or the longest is infinite. Correct it.");
    PatternSearch search;
    std::int64_t steps = most_steps;
    for (std::int64_t tried = 0;; ++tried) {
        const Seconds period = range.shortest * std::pow(1 + range.step, tried);
        if (period > range.longest * (1 + period_rounding)) break;
        auto pattern = fill_period(problem, period, steps);
        if (!pattern) {
            search.gave_up_at = period;
            break;
        }
        if (!search.best || is_better(problem, *pattern, *search.best)) {
            search.best = std::move(pattern);
        }
    }
    if (search.best && problem.policy == PatternPolicy::persched) {
        shrink(problem, range, most_steps, *search.best);
    }
    return search;
}

}  // namespace detour
