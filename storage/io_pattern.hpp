#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/io_model.hpp"

namespace detour {

/// The two Insert-In-Schedule heuristics of Gainaru and others, and PerSched of Aupy and others.
enum class PatternPolicy : std::uint8_t { throughput, congestion, persched };

PatternPolicy pattern_policy(std::string_view name);

/// A job whose instances are all alike.
struct PeriodicJob {
    PeriodicJob(const IoPlatform& platform, std::int64_t size, Seconds work, double bytes);

    double nodes;
    Seconds compute;
    double volume;
    double cap;
    Seconds transfer;  ///< With the file system to itself.

    [[nodiscard]] Seconds ideal() const { return compute + transfer; }
};

/// Transfers that repeat in every period.
struct IoPattern {
    Seconds period = 0;
    std::vector<std::int64_t> instances;
    std::vector<double> transfers;  ///< Rows of job, instance, start, end and bandwidth.
};

struct PatternProblem {
    double bandwidth = 0;
    double interference = 0;
    std::vector<PeriodicJob> jobs;
    PatternPolicy policy = PatternPolicy::persched;
    std::int64_t most_transfers = 0;  ///< In one pattern.
};

/// Adds instances until none fits. Gives up if the pattern grows too large, or if it uses up the
/// `steps` that are left.
std::optional<IoPattern> fill_period(const PatternProblem& problem, Seconds period,
                                     std::int64_t& steps);

struct PeriodRange {
    Seconds shortest = 0;
    Seconds longest = 0;
    double step = 0;  ///< Each period is longer than the last by this share.
};

struct PatternSearch {
    std::optional<IoPattern> best;
    std::optional<Seconds> gave_up_at;  ///< The first period that was too much.
};

/// The most efficient of the patterns that leave out the fewest jobs, or a fairer one close to it.
PatternSearch search_periods(const PatternProblem& problem, const PeriodRange& range,
                             std::int64_t most_steps);

}  // namespace detour
