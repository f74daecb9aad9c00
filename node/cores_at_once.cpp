// One piece of work on many cores, by the fastest way that their plans allow.

#include <algorithm>
#include <array>

#include "core/prefetch.hpp"
#include "node/cores.hpp"
#include "node/timelines.hpp"

namespace detour {
namespace {

constexpr std::size_t most_at_once = Source::most_at_once;

}  // namespace

void Cores::finish_all(Rank first, std::span<const std::uint16_t> lanes,
                       std::span<Picoseconds> times, Picoseconds work, Activity activity) {
    if (work == 0) return;
    const std::vector<CoreSet>& sets = model_->core_sets();
    const auto is_odd = [&](const CorePlan& plan, Rank rank) {
        return records_.contains(rank) || model_->permanent(plan, rank);
    };
    const auto all_alike = [&](std::span<const std::uint16_t> some) {
        const CorePlan& plan = sets.front().plan;
        if (sets.size() > 1 || lags_ != nullptr) return false;
        if (records_.empty() && plan.guests().permanent.empty()) return true;
        return std::ranges::none_of(some,
                                    [&](std::uint16_t lane) { return is_odd(plan, first + lane); });
    };
    const auto sort_out = [&](const CorePlan& plan, std::size_t begin, std::size_t end) {
        std::array<std::size_t, most_at_once> places;
        std::array<std::uint16_t, most_at_once> alike;
        std::array<Picoseconds, most_at_once> ends;
        std::size_t count = 0;
        for (std::size_t i = begin; i < end; ++i) {
            const Rank rank = first + lanes[i];
            if (&model_->plan(rank, thread_) != &plan) continue;
            if (is_odd(plan, rank)) {
                times[i] = finish_slowly(rank, times[i], work, activity);
                continue;
            }
            places[count] = i;
            alike[count] = lanes[i];
            ends[count++] = times[i];
        }
        finish_alike(plan, first, std::span(alike).first(count), ends, work);
        for (std::size_t i = 0; i < count; ++i) {
            Picoseconds& time = times[places[i]];
            if (lags_ != nullptr) lags_->held_up(first + alike[i], activity, ends[i] - time - work);
            time = ends[i];
        }
    };
    for (std::size_t done = 0; done < lanes.size(); done += most_at_once) {
        const std::size_t count = std::min(most_at_once, lanes.size() - done);
        if (all_alike(lanes.subspan(done, count))) {
            finish_alike(sets.front().plan, first, lanes.subspan(done, count), times.subspan(done),
                         work);
        } else {
            for (const CoreSet& set : sets) sort_out(set.plan, done, done + count);
        }
    }
}

void Cores::finish_alike(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                         std::span<Picoseconds> times, Picoseconds work) {
    times = times.first(lanes.size());
    if (plan.path() == CorePlan::Path::stepped)
        return finish_stepped(plan, first, lanes, times, work);
    if (plan.sole_cycle() != nullptr) return finish_on_cycle(plan, first, lanes, times, work);
    if (plan.needs_windows()) return finish_on_tracks(plan, first, lanes, times, work);
    for (std::size_t i = 0; i < lanes.size(); ++i)
        times[i] = finish_with_detours(first + lanes[i], times[i], work);
}

void Cores::finish_on_cycle(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                            std::span<Picoseconds> times, Picoseconds work) {
    std::array<Picoseconds, most_at_once> shifts;
    const CorePlan::Track& track = plan.tracks().front();
    for (std::size_t i = 0; i < lanes.size(); ++i)
        shifts[i] = plan.shift(track, first + lanes[i], thread_);
    plan.sole_cycle()->finish_all(times, std::span(shifts).first(lanes.size()), work);
    for (std::size_t i = 0; i < lanes.size(); ++i) {
        within_limit(times[i]);
        free_until_[index(first + lanes[i])] = std::min(shifts[i], time_limit);
    }
}

void Cores::finish_on_tracks(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                             std::span<Picoseconds> times, Picoseconds work) {
    std::array<Timelines::Core, most_at_once> cores;
    std::array<Picoseconds, most_at_once> free_until;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
        const Rank rank = first + lanes[i];
        cores[i] = {rank, shortcuts_.windows(index(rank)), marks_of(rank).data()};
        free_until[i] = free_until_[index(rank)];
        prefetch_line(cores[i].windows);
    }
    for (std::size_t done = 0; done < lanes.size(); done += cores_in_batch) {
        const std::size_t count = std::min(cores_in_batch, lanes.size() - done);
        Timelines(plan, thread_, std::span(cores).subspan(done, count))
            .finish(times.subspan(done, count), std::span(free_until).subspan(done, count), work);
    }
    Picoseconds* const kept = &free_until_[index(first)];
    for (std::size_t i = 0; i < lanes.size(); ++i)
        kept[lanes[i]] = std::min(free_until[i], time_limit);
}

void Cores::finish_stepped(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                           std::span<Picoseconds> times, Picoseconds work) {
    std::array<SteppedCore*, most_at_once> cores;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
        within_limit(later(times[i], work));
        cores[i] = stepped_[index(first + lanes[i])].get();
    }
    const std::span some = std::span(cores).first(lanes.size());
    std::array<Picoseconds, most_at_once> free_until;
    SteppedCore::finish_all(some, times, free_until, work, plan.sole_cycle());
    for (std::size_t i = 0; i < lanes.size(); ++i)
        free_until_[index(first + lanes[i])] = free_until[i];
}

}  // namespace detour
