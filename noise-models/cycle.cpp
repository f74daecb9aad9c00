#include "noise-models/cycle.hpp"

#include <algorithm>
#include <array>

namespace detour {
namespace {

/// The phase in a period. Runs are often no longer than a trace, and then need no division.
Picoseconds near_phase(Picoseconds time, Picoseconds period) {
    if (time < -period || time >= period) return lap(time, period).phase;
    return time + (period & (time >> 63));
}

}  // namespace

Cycle::Cycle(std::span<const Detour> detours, Picoseconds period) : period_(period) {
    require_period(period);
    require(!detours.empty(), "there are no detours. Give at least one.");
    releases_.reserve(detours.size() + 1);
    Picoseconds work = 0;
    Picoseconds previous = 0;
    for (const auto& [start, duration] : detours) {
        require(start >= previous && start < period && duration >= 0,
                "the detours are not in order within the period. Sort them by their start.");
        releases_.push_back({.time = start, .amount = work});
        work = later(work, duration);
        previous = start;
    }
    require(work <= period,
            "the detours of one period take longer than the period. Shorten them. In an "
            "enclave, Busy stands for work that never ends.");
    releases_.push_back({.time = detours.front().start + period, .amount = work});
    releases_by_time_ = StepIndex<&Step::time>(releases_);

    load_.share = static_cast<double>(work) / static_cast<double>(period);
    load_.pieces = static_cast<double>(detours.size()) / static_cast<double>(period);
    double lowest = static_cast<double>(never);
    double highest = -lowest;
    for (std::size_t i = 0; i < detours.size(); ++i) {
        const double even = load_.share * static_cast<double>(releases_[i].time);
        lowest = std::min(lowest, static_cast<double>(releases_[i].amount) - even);
        highest = std::max(highest, static_cast<double>(releases_[i + 1].amount) - even);
    }
    load_.burst = highest - lowest + 1;
    if (work < period) merge_busy_stretches();
}

void Cycle::merge_busy_stretches() {
    // A release finds the core idle if `time - work before it` sets a record. The record that
    // stands at the start of a period is the last period's.
    const Picoseconds free = period_ - work();
    const std::span releases = std::span(releases_).first(releases_.size() - 1);
    Picoseconds record = -never;
    for (const Step& step : releases) record = std::max(record, step.time - step.amount - free);
    Picoseconds first_level = 0;
    for (const Step& step : releases) {
        const Picoseconds level = step.time - step.amount;
        if (level <= record) continue;
        record = level;
        if (busy_.empty()) {
            first_busy_ = step.time;
            first_level = level;
        }
        busy_.push_back({.time = step.time - first_busy_, .amount = level - first_level});
    }
    busy_.push_back({.time = period_, .amount = free});
    busy_by_time_ = StepIndex<&Step::time>(busy_);
    busy_by_level_ = StepIndex<&Step::amount>(busy_);
}

Releases Cycle::at(RandomKey /*stream*/, Picoseconds time) const {
    const Picoseconds first = releases_.front().time;
    const auto [count, phase] = lap(time - first, period_);
    const Step* next = releases_by_time_.find(releases_, first + phase);
    return {.before = saturate((Wide{count} * work()) + next->amount),
            .next = later(time, next->time - first - phase)};
}

void Cycle::prefetch(std::span<Picoseconds> times, std::span<Picoseconds> levels) const {
    for (Picoseconds& time : times) {
        time = near_phase(time - first_busy_, period_) + 1;
        busy_by_time_.prefetch_bucket(time);
    }
    for (Picoseconds& level : levels) {
        level = near_phase(level - 1 - first_busy_, period_ - work()) + 1;
        busy_by_level_.prefetch_bucket(level);
    }
    for (const Picoseconds time : times) busy_by_time_.prefetch_step(busy_, time);
    for (const Picoseconds level : levels) busy_by_level_.prefetch_step(busy_, level);
}

Split Cycle::split(const SourcePtr& self, Pinned pinned) const {
    if (pinned == never || pinned == 0 || (!pinned && !interrupts_))
        return Source::split(self, pinned);
    const std::span<const Picoseconds> known =
        interrupts_ ? *interrupts_ : std::span<const Picoseconds>();
    require(pinned || !known.empty(),
            "the trace does not tell which of its detours can leave their core. Give pinned: true, "
            "false, or the length up to which they stay.");
    std::vector<Detour> staying;
    std::vector<Detour> leaving;
    for (std::size_t i = 0; i + 1 < releases_.size(); ++i) {
        const Picoseconds whole = releases_[i + 1].amount - releases_[i].amount;
        const Picoseconds stays = pinned ? (whole <= *pinned ? whole : 0) : known[i];
        if (stays > 0) staying.push_back({.start = releases_[i].time, .duration = stays});
        if (stays < whole)
            leaving.push_back({.start = releases_[i].time, .duration = whole - stays});
    }
    const auto part = [this](const std::vector<Detour>& detours) -> SourcePtr {
        return detours.empty() ? nullptr : std::make_shared<Cycle>(detours, period_);
    };
    return {.pinned = part(staying), .movable = part(leaving)};
}

void Cycle::finish_all(std::span<Picoseconds> times, std::span<Picoseconds> shifts,
                       Picoseconds work) const {
    // A lookup is two loads that miss the cache, one after the other. Taking each for all cores
    // before the next lets the processor wait for many at a time.
    std::array<Picoseconds, most_at_once> phases;
    std::array<const Step*, most_at_once> steps;
    std::array<std::uint8_t, most_at_once> delayed;
    const std::size_t count = times.size();
    for (std::size_t i = 0; i < count; ++i) {
        phases[i] = near_phase(times[i] - shifts[i] - first_busy_, period_);
        busy_by_time_.prefetch_bucket(phases[i] + 1);
    }
    for (std::size_t i = 0; i < count; ++i) busy_by_time_.prefetch_step(busy_, phases[i] + 1);
    std::size_t delays = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const Step* next = steps[i] = busy_by_time_.find(busy_, phases[i] + 1);
        const Picoseconds room = next->time - phases[i];
        shifts[i] = later(times[i], room);
        const bool fits = work <= room && room <= next->amount - next[-1].amount;
        times[i] += fits ? work : 0;
        delayed[delays] = static_cast<std::uint8_t>(i);
        delays += fits ? 0 : 1;
    }

    // From here on, times hold the start of the period and phases hold levels.
    const Picoseconds free = period_ - this->work();
    const Lap whole = lap(work, free);
    const Wide whole_periods = Wide{whole.count} * period_;
    for (const std::size_t i : std::span(delayed).first(delays)) {
        const Step* next = steps[i];
        const Picoseconds level =
            std::max(next[-1].amount, next->amount - (next->time - phases[i]));
        const Picoseconds goal = level + whole.phase;
        const int laps = goal > free ? 1 : (goal == 0 ? -1 : 0);
        times[i] = saturate(whole_periods + (times[i] - phases[i]) + (Wide{laps} * period_));
        phases[i] = goal - (laps * free);
        busy_by_level_.prefetch_bucket(phases[i]);
    }
    for (const std::size_t i : std::span(delayed).first(delays)) {
        busy_by_level_.prefetch_step(busy_, phases[i]);
    }
    for (const std::size_t i : std::span(delayed).first(delays)) {
        const Step* end = busy_by_level_.find(busy_, phases[i]);
        shifts[i] = later(times[i], end->time);
        times[i] = later(times[i], end->time - (end->amount - phases[i]));
    }
}

SourcePtr train(Picoseconds period, std::int64_t pieces, Picoseconds duration, Picoseconds gap) {
    require_period(period);
    require(pieces >= 1 && pieces <= most_detours / 10,
            "the number of pieces is out of range. Give 1 to 10,000,000.");
    require(duration >= 0 && gap >= 0, "a time is negative. Give 0 or more.");
    const Wide last_start = (Wide{duration} + gap) * (pieces - 1);
    require(last_start + duration <= period && last_start < period,
            "the work of one period lasts longer than the period. Shorten it or lengthen the "
            "period. In an enclave, Busy stands for work that never ends.");
    std::vector<Detour> detours;
    detours.reserve(static_cast<std::size_t>(pieces));
    for (std::int64_t i = 0; i < pieces; ++i) {
        detours.push_back({.start = saturate((Wide{duration} + gap) * i), .duration = duration});
    }
    return std::make_shared<Cycle>(detours, period);
}

}  // namespace detour
