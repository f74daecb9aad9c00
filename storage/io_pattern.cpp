#include "storage/io_pattern.hpp"

#include <functional>
#include <limits>
#include <queue>
#include <string>
#include <tuple>

#include "core/error.hpp"
#include "core/progress.hpp"
#include "storage/io_pattern_profile.hpp"

namespace detour {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

class Filling {
  public:
    Filling(const PatternProblem& problem, Seconds period)
        : problem_(&problem),
          profile_(period, problem.bandwidth, problem.interference),
          spans_(problem.jobs.size()),
          pattern_{.period = period,
                   .instances = std::vector<std::int64_t>(problem.jobs.size()),
                   .transfers = {}} {}

    std::optional<IoPattern> run(std::int64_t& steps) {
        most_steps_ = steps;
        std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
        for (std::size_t job = 0; job < spans_.size(); ++job) turns.push(turn_of(job));
        const auto spent = [&] { return profile_.steps() + std::ssize(spans_); };
        while (!turns.empty() && spent() <= steps && transfers_ <= problem_->most_transfers) {
            stop_if_asked();
            const std::size_t job = std::get<2>(turns.top());
            turns.pop();
            // Free bandwidth only shrinks, so a job that does not fit now never will.
            if (insert(job)) turns.push(turn_of(job));
        }
        steps -= spent();
        if (steps < 0 || transfers_ > problem_->most_transfers) return std::nullopt;
        return std::move(pattern_);
    }

  private:
    using Turn = std::tuple<Seconds, double, std::size_t>;
    /// From the start of a job's first transfer to the end of its last.
    struct Span {
        Seconds start = 0;
        Seconds end = 0;
    };

    /// The lowest goes first. The paper prints both of these orders the other way round.
    [[nodiscard]] Turn turn_of(std::size_t index) const {
        const PeriodicJob& job = problem_->jobs[index];
        const Seconds served = static_cast<double>(pattern_.instances[index]) * job.ideal();
        return {problem_->policy == PatternPolicy::throughput ? 0 : served,
                job.transfer > 0 ? -job.compute / job.transfer : -unbounded, index};
    }

    bool insert(std::size_t index) {
        const PeriodicJob& job = problem_->jobs[index];
        std::int64_t& count = pattern_.instances[index];
        if (static_cast<double>(count + 1) * job.ideal() > pattern_.period + profile_.slack()) {
            return false;
        }
        Span& span = spans_[index];
        if (!(count == 0 ? fit_first(job) : fit_next(job, span))) return false;
        span = {.start = count == 0 ? fit_.start : span.start, .end = fit_.end};
        for (const IoPiece& piece : fit_.pieces) {
            profile_.take(piece);
            pattern_.transfers.insert(pattern_.transfers.end(),
                                      {static_cast<double>(index), static_cast<double>(count),
                                       piece.start, piece.end, piece.bandwidth});
        }
        transfers_ += std::ssize(fit_.pieces);
        ++count;
        return true;
    }

    [[nodiscard]] IoNeed need_of(const PeriodicJob& job, Seconds earliest, Seconds first) const {
        return {.volume = job.volume,
                .cap = job.cap,
                .earliest = earliest,
                .deadline = first + pattern_.period - job.compute};
    }

    [[nodiscard]] bool may_go_on() const {
        stop_if_asked();
        return profile_.steps() <= most_steps_;
    }

    bool fit_first(const PeriodicJob& job) {
        const Seconds from = job.volume > 0 ? profile_.first_free() : 0;
        if (from >= pattern_.period) return false;
        if (problem_->policy == PatternPolicy::persched) return fit_shortest(job, from);
        // A transfer that fits where no more is free than just before also fits earlier.
        for (std::optional<Seconds> at = from; at && may_go_on();
             at = profile_.next_rise(*at, pattern_.period)) {
            if (profile_.fit_steadily(need_of(job, *at, *at), fit_)) return true;
        }
        return false;
    }

    bool fit_shortest(const PeriodicJob& job, Seconds from) {
        const Seconds slack = profile_.slack();
        Seconds shortest = unbounded;
        IoFit tried;
        Seconds at = from;
        while (at < pattern_.period && shortest > job.transfer + slack && may_go_on()) {
            IoNeed need = need_of(job, at, at);
            need.deadline = std::min(need.deadline, at + shortest);
            if (profile_.fit_greedily(need, tried) && tried.end - tried.start < shortest - slack) {
                shortest = tried.end - tried.start;
                std::swap(tried, fit_);
            }
            at = profile_.next_change(at);
        }
        return shortest < unbounded;
    }

    bool fit_next(const PeriodicJob& job, const Span& span) {
        IoNeed need = need_of(job, span.end + job.compute, span.start);
        if (problem_->policy == PatternPolicy::persched) return profile_.fit_greedily(need, fit_);
        for (std::optional<Seconds> at = need.earliest; at && may_go_on();
             at = profile_.next_rise(*at, need.deadline)) {
            need.earliest = *at;
            if (profile_.fit_steadily(need, fit_)) return true;
        }
        return false;
    }

    const PatternProblem* problem_;
    IoProfile profile_;
    std::vector<Span> spans_;
    IoPattern pattern_;
    IoFit fit_;
    std::int64_t transfers_ = 0;
    std::int64_t most_steps_ = 0;
};

}  // namespace

PatternPolicy pattern_policy(std::string_view name) {
    if (name == "insert-throughput") return PatternPolicy::throughput;
    if (name == "insert-congestion") return PatternPolicy::congestion;
    require(name == "persched", "policy: '" + std::string(name) +
                                    "' is not periodic. Use insert-throughput, insert-congestion "
                                    "or persched.");
    return PatternPolicy::persched;
}

PeriodicJob::PeriodicJob(const IoPlatform& platform, std::int64_t size, Seconds work, double bytes)
    : nodes(static_cast<double>(size)),
      compute(work),
      volume(bytes),
      cap(platform.cap(size)),
      transfer(volume / cap) {
    require(cap > 0 && compute >= 0 && volume >= 0 && ideal() > 0 && ideal() < unbounded,
            "jobs: an instance of one takes no time, or for ever. Check its volume and the "
            "bandwidths.");
}

std::optional<IoPattern> fill_period(const PatternProblem& problem, Seconds period,
                                     std::int64_t& steps) {
    return Filling(problem, period).run(steps);
}

}  // namespace detour
