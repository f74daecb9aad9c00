#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "storage/io_pattern.hpp"
#include "storage/io_pattern_tuning.hpp"

namespace detour {
namespace {

/// The tuning may always do this much work, and otherwise a quarter of what came before it.
constexpr std::int64_t least_tuning_steps = 1'000'000;

bool is_more_efficient(const PatternFigures& figures, const PatternFigures& best) {
    if (figures.left_out != best.left_out) return figures.left_out < best.left_out;
    return figures.computing > best.computing * (1 + period_rounding);
}

/// The papers' search: periods that grow by a fixed share, of which the most efficient is kept.
class Scan {
  public:
    Scan(const PatternProblem& problem, const PeriodRange& range, std::int64_t most_steps)
        : problem_(&problem), range_(range), steps_(most_steps) {}

    /// Those of the range's periods that are at least `from`, and below `until`.
    void run(Seconds from, Seconds until) {
        for (std::int64_t index = 0; !search.gave_up_at; ++index) {
            const Seconds period = range_.shortest * std::pow(1 + range_.step, index);
            if (period >= until || period > range_.longest * (1 + period_rounding)) return;
            if (period >= from) attempt(period);
        }
    }

    [[nodiscard]] bool holds_every_job() const { return search.best && best_.left_out == 0; }
    [[nodiscard]] std::int64_t steps_left() const { return steps_; }

    void attempt(Seconds period) {
        auto pattern = fill_period(*problem_, period, steps_);
        if (!pattern) {
            search.gave_up_at = period;
            return;
        }
        const PatternFigures figures = figures_of(*problem_, *pattern);
        tried.push_back(figures);
        if (!search.best || is_more_efficient(figures, best_)) {
            search.best = std::move(pattern);
            best_ = figures;
        }
    }

    PatternSearch search;
    std::vector<PatternFigures> tried;

  private:
    const PatternProblem* problem_;
    PeriodRange range_;
    std::int64_t steps_;
    PatternFigures best_;
};

/// PerSched's last stage: the same instances in a shorter period, even one below the range.
void shrink(const PatternProblem& problem, const PeriodRange& range, std::int64_t& steps,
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
    const Seconds roomy = least_period(problem, std::vector<std::int64_t>(problem.jobs.size(), 1));
    const Seconds from = roomy * (1 - period_rounding);
    Scan scan(problem, range, most_steps);
    scan.run(from, 2 * range.longest);
    // Wide steps may pass over all periods that hold every job.
    if (!scan.holds_every_job() && !scan.search.gave_up_at && range.longest > range.shortest) {
        scan.attempt(range.longest);
    }
    // The shorter periods must leave a job out, so they count only if all do.
    if (!scan.holds_every_job()) scan.run(0, from);
    // They get steps of their own if the first longer one was too much work.
    if (const auto too_long = scan.search.gave_up_at; too_long && !scan.search.best) {
        scan = Scan(problem, range, most_steps);
        scan.run(0, std::min(from, *too_long));
        if (!scan.search.gave_up_at) scan.search.gave_up_at = too_long;
    }
    PatternSearch search = std::move(scan.search);
    if (!search.best) return search;

    std::int64_t spent = most_steps - scan.steps_left();
    if (problem.policy == PatternPolicy::persched) {
        std::int64_t steps = most_steps;
        shrink(problem, range, steps, *search.best);
        spent += most_steps - steps;
    }
    const std::int64_t steps = std::min(std::max(spent / 4, least_tuning_steps), most_steps);
    search.best = tuned(problem, range, std::move(scan.tried), std::move(*search.best), steps);
    return search;
}

}  // namespace detour
