#include "storage/io_pattern_tuning.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <queue>
#include <utility>

namespace detour {
namespace {

/// Efficiency comes first, but a sliver of it is not worth starving a job.
constexpr double dilation_weight = 0.01;
/// Periods and merits that differ by this share count as equal.
constexpr double tuning_precision = 1e-7;
constexpr std::size_t most_even_patterns = 16;

/// The merit of the same instances in another period.
double merit_at(const PatternFigures& figures, Seconds period) {
    // Jobs that never compute are judged by their dilation alone.
    const double computing =
        figures.computing > 0 ? figures.computing * figures.period / period : 1;
    return computing / std::pow(figures.dilation * period / figures.period, dilation_weight);
}

double merit(const PatternFigures& figures) { return merit_at(figures, figures.period); }

/// What would come of serving all jobs evenly, round by round, if the transfers left no gaps. Such
/// a pattern may need its exact period: a longer one gives the room to a few, a shorter one takes
/// it.
std::vector<PatternFigures> even_patterns(const PatternProblem& problem, Seconds shortest,
                                          Seconds longest) {
    using Served = std::pair<Seconds, std::size_t>;
    std::priority_queue<Served, std::vector<Served>, std::greater<>> turns;
    for (std::size_t job = 0; job < problem.jobs.size(); ++job) turns.emplace(0, job);
    std::vector<double> counts(problem.jobs.size());
    std::vector<PatternFigures> patterns;
    double volume = 0;
    double work = 0;
    Seconds period = 0;
    for (std::int64_t added = 0; added < problem.most_transfers; ++added) {
        const auto [least, index] = turns.top();
        const PeriodicJob& job = problem.jobs[index];
        const Seconds served = ++counts[index] * job.ideal();
        turns.pop();
        turns.emplace(served, index);
        volume += job.volume;
        work += job.nodes * job.compute;
        period = std::max({period, served, volume / problem.bandwidth});
        if (period > longest * (1 + period_rounding)) break;
        if (period < shortest || turns.top().first == least) continue;
        patterns.push_back({.period = period,
                            .least_period = period,
                            .computing = work / period,
                            .dilation = period / turns.top().first});
    }
    return patterns;
}

class Tuning {
  public:
    Tuning(const PatternProblem& problem, IoPattern found)
        : problem_(&problem),
          pattern_(std::move(found)),
          best_(figures_of(problem, pattern_)),
          most_dilation_(best_.dilation * (1 + tuning_precision)) {}

    void allow(std::int64_t steps) { steps_ += steps; }

    /// Fills the period, and keeps the pattern if it is the best so far.
    std::optional<PatternFigures> attempt(Seconds period) {
        if (steps_ <= 0) return std::nullopt;
        auto pattern = fill_period(*problem_, period, steps_);
        if (!pattern) return std::nullopt;
        const PatternFigures figures = figures_of(*problem_, *pattern);
        if (is_better(figures)) {
            if (figures.left_out < best_.left_out) most_dilation_ = figures.dilation;
            pattern_ = std::move(*pattern);
            best_ = figures;
        }
        return figures;
    }

    /// Finds the shortest period from `low` on that holds as much as `loose`, if that could win.
    void tighten(const PatternFigures& loose, Seconds low) {
        if (!is_better(scaled(loose, low)) || holds(loose, low)) return;
        // Most fail at the longest period in which they would win, which saves the bisection.
        Seconds high = loose.period;
        if (!is_better(loose)) {
            high = longest_to_win(loose, low);
            if (!holds(loose, high)) return;
        } else {
            attempt(high);
        }
        while (high > low * (1 + tuning_precision) && steps_ > 0) {
            const Seconds middle = (low + high) / 2;
            (holds(loose, middle) ? high : low) = middle;
        }
    }

    /// Tries the most promising of these patterns in their own periods.
    void attempt_best(std::vector<PatternFigures> hopes) {
        std::erase_if(hopes, [&](const PatternFigures& hope) { return !is_better(hope); });
        // Without the last digits, equal merits stay in the order of their periods.
        std::ranges::stable_sort(hopes, std::greater{}, [&](const PatternFigures& hope) {
            return static_cast<float>(merit(hope) / merit(best_));
        });
        hopes.resize(std::min(hopes.size(), most_even_patterns));
        for (const PatternFigures& hope : hopes) {
            if (is_better(hope)) attempt(hope.period);
        }
    }

    IoPattern take() { return std::move(pattern_); }

  private:
    static PatternFigures scaled(PatternFigures figures, Seconds period) {
        figures.computing *= figures.period / period;
        figures.dilation *= period / figures.period;
        figures.period = period;
        return figures;
    }

    [[nodiscard]] bool is_better(const PatternFigures& figures) const {
        if (figures.left_out != best_.left_out) return figures.left_out < best_.left_out;
        if (figures.dilation > most_dilation_) return false;
        const double gain = (merit(figures) / merit(best_)) - 1;
        return std::abs(gain) > tuning_precision ? gain > 0 : figures.period < best_.period;
    }

    [[nodiscard]] Seconds longest_to_win(const PatternFigures& loose, Seconds low) const {
        for (Seconds high = loose.period; high > low * (1 + tuning_precision);) {
            const Seconds middle = (low + high) / 2;
            (is_better(scaled(loose, middle)) ? low : high) = middle;
        }
        return low;
    }

    /// Whether the period's pattern is as good as the instances of `loose` would be in it.
    bool holds(const PatternFigures& loose, Seconds period) {
        const auto figures = attempt(period);
        return figures && figures->left_out <= loose.left_out &&
               merit(*figures) >= merit_at(loose, period) * (1 - tuning_precision);
    }

    const PatternProblem* problem_;
    IoPattern pattern_;
    PatternFigures best_;
    double most_dilation_;
    std::int64_t steps_ = 0;
};

}  // namespace

Seconds least_period(const PatternProblem& problem, const std::vector<std::int64_t>& instances) {
    double volume = 0;
    Seconds longest = 0;
    for (std::size_t index = 0; index < instances.size(); ++index) {
        const auto count = static_cast<double>(instances[index]);
        volume += count * problem.jobs[index].volume;
        longest = std::max(longest, count * problem.jobs[index].ideal());
    }
    return std::max(longest, volume / problem.bandwidth);
}

PatternFigures figures_of(const PatternProblem& problem, const IoPattern& pattern) {
    PatternFigures figures{.period = pattern.period,
                           .least_period = least_period(problem, pattern.instances)};
    for (std::size_t index = 0; index < problem.jobs.size(); ++index) {
        const PeriodicJob& job = problem.jobs[index];
        const auto count = static_cast<double>(pattern.instances[index]);
        if (count == 0) {
            ++figures.left_out;
            continue;
        }
        figures.computing += job.nodes * job.compute * count;
        figures.dilation = std::max(figures.dilation, pattern.period / (count * job.ideal()));
    }
    figures.computing /= pattern.period;
    return figures;
}

IoPattern tuned(const PatternProblem& problem, const PeriodRange& range,
                std::vector<PatternFigures> tried, IoPattern found, std::int64_t steps) {
    // Each stage has half of the work, so that neither can crowd out the other.
    Tuning tuning(problem, std::move(found));
    tuning.allow(steps / 2);
    const Seconds reached = std::ranges::max(tried, {}, &PatternFigures::period).period;
    const Seconds longest = std::min(range.longest, reached * (1 + range.step));
    tuning.attempt_best(even_patterns(problem, range.shortest, longest));

    tuning.allow(steps / 2);
    const auto lowest = [&](const PatternFigures& figures) {
        const Seconds before = figures.period / (1 + range.step);
        return std::min(figures.period, std::max({figures.least_period, before, range.shortest}));
    };
    std::ranges::stable_sort(tried, std::greater{}, [&](const PatternFigures& figures) {
        return std::pair{-figures.left_out, merit_at(figures, lowest(figures))};
    });
    for (const PatternFigures& loose : tried) tuning.tighten(loose, lowest(loose));
    return tuning.take();
}

}  // namespace detour
