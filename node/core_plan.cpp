#include "node/core_plan.hpp"

#include <algorithm>
#include <utility>

#include "node/recording.hpp"
#include "node/sibling.hpp"

namespace detour {
namespace {

constexpr double most_precomputed_slices = 1 << 22;

/// The slices of the next `period`, with times from its start.
std::vector<Detour> one_period(Dispatcher& dispatcher, Picoseconds period) {
    const Picoseconds begin = dispatcher.now();
    std::vector<Detour> slices{{.start = 0, .duration = 0}};
    while (const auto slice = dispatcher.next(begin + period)) {
        if (slices.back().start + slices.back().duration == slice->start - begin) {
            slices.back().duration += slice->duration;
        } else {
            slices.push_back({.start = slice->start - begin, .duration = slice->duration});
        }
    }
    return slices;
}

}  // namespace

CorePlan::Guests CorePlan::Guests::on(const NodeSpec& spec, std::int64_t core) {
    Guests guests;
    for (std::size_t i = 0; i < spec.noise.size(); ++i) {
        const Noise& noise = spec.noise[i];
        if (!noise.runs_on(core)) continue;
        if (noise.parts.pinned)
            (noise.source->permanent() ? guests.permanent : guests.noise).push_back(i);
        if (noise.parts.movable && spec.layout.sibling) guests.on_sibling.push_back(i);
    }
    std::ranges::sort(guests.permanent, {}, [&](std::size_t i) {
        return std::pair(-spec.noise[i].source->load().share, i);
    });
    for (std::size_t i = 0; i < spec.enclaves.size(); ++i) {
        if (spec.enclaves[i].runs_on(core)) guests.enclaves.push_back(i);
    }
    return guests;
}

CorePlan::CorePlan(const NodeSpec& spec, const Placement& placement, Guests guests, bool precompute)
    : spec_(&spec),
      placement_(&placement),
      guests_(std::move(guests)),
      precompute_(precompute),
      switch_cost_(spec.scheduler->partition() ? 0 : spec.layout.switch_cost),
      cycle_(scheduler_cycle(spec)) {
    for (const std::size_t index : enclaves()) names_.push_back(spec.enclaves[index].name);
    measure_loads();
    choose_path();
    lay_tracks();
}

bool CorePlan::all_have_sources() const {
    return std::ranges::all_of(
        enclaves(), [this](std::size_t index) { return spec_->enclaves[index].work != nullptr; });
}

std::optional<Picoseconds> CorePlan::fills_waits() const {
    if (!precompute_ || switch_cost_ > 0 || !all_have_sources()) return std::nullopt;
    return spec_->scheduler->fills_waits();
}

void CorePlan::choose_path() {
    const Scheduler& scheduler = *spec_->scheduler;
    if (enclaves().empty() || scheduler.partition()) return;
    path_ = Path::stepped;
    if (!precompute_ || scheduler.listens() || !all_have_sources()) return;
    if (scheduler.immediate() && switch_cost_ == 0) {
        path_ = Path::releases;
    } else if (is_alike_on_all_nodes()) {
        schedule_ = repeating_schedule();
        if (!schedule_ &&
            let_through_.pieces * static_cast<double>(past()) < most_precomputed_slices) {
            schedule_ = std::make_shared<Recording>(
                dispatcher(0, -past(), shift(0), Dispatcher::Detail::slices), past(), let_through_);
        }
        if (schedule_) path_ = Path::shared;
    }
}

void CorePlan::lay_tracks() {
    const auto lay = [this](Track::Kind kind, std::size_t index, const SourcePtr& source) {
        tracks_.push_back({kind, index, source.get(),
                           kind == Track::Kind::sibling || kind == Track::Kind::schedule ||
                               source->cycle() != nullptr,
                           source->takes_bookmark() ? std::optional(bookmarks_++) : std::nullopt});
    };
    for (const std::size_t index : guests_.noise)
        lay(Track::Kind::noise, index, spec_->noise[index].parts.pinned);
    if (guests_.on_sibling.size() == 1) {
        const std::size_t index = guests_.on_sibling.front();
        if (const Cycle* cycle = spec_->noise[index].parts.movable->cycle()) {
            auto sibling =
                std::make_shared<Sibling>(spec_->layout.sibling.value_or(1), on_sibling_);
            sibling->add({cycle, {}, 0});
            sibling_ = std::move(sibling);
            lay(Track::Kind::sibling, index, sibling_);
        }
    }
    if (path_ == Path::shared) lay(Track::Kind::schedule, 0, schedule_);
    for (const std::size_t index : enclaves()) {
        if (path_ == Path::releases) lay(Track::Kind::enclave, index, spec_->enclaves[index].work);
    }
    if (tracks_.size() == 1 && !has_untracked_sibling())
        sole_cycle_ = tracks_.front().source->cycle();
    if (!needs_windows()) return;
    // `Timelines` asks the last ones least often, so those are the random and the large ones.
    std::ranges::stable_sort(tracks_, {}, [](const Track& track) {
        const double pieces =
            track.source->load().pieces * static_cast<double>(track.source->period());
        return std::pair(!track.only_shifted, pieces);
    });
}

bool CorePlan::is_alike_on_all_nodes() const {
    if (overloaded_.any()) return false;
    if (reserved_) {
        return std::ranges::all_of(
            enclaves(), [this](std::size_t index) { return placement_->follows_origin(index); });
    }
    // Even with aligned clocks, each node's kernel has ticks of its own.
    const Scheduler& scheduler = *spec_->scheduler;
    const Source& work = *spec_->enclaves[enclaves().front()].work;
    return enclaves().size() == 1 && (work.cycle() != nullptr || work.endless()) &&
           (carries_over_ ? !scheduler.skew() : scheduler.immediate());
}

Picoseconds CorePlan::past() const {
    Picoseconds span = reserved_ ? placement_->origin_span() : 0;
    for (const std::size_t index : enclaves())
        span = std::max(span, reserved_ ? 0 : placement_->span_of(index));
    // Normal draws stay within 8.6 deviations.
    return span + lookback_ + (9 * spec_->scheduler->skew().value_or(0));
}

Picoseconds CorePlan::schedule_period() const {
    if (!reserved_) {
        const Picoseconds span = placement_->span_of(enclaves().front());
        const auto allowance = allowance_of(enclaves().front());
        return !allowance || span % allowance->cycle == 0 ? span : 0;
    }
    Picoseconds period = cycle_;
    for (const std::size_t index : enclaves()) {
        const Source& work = *spec_->enclaves[index].work;
        if (work.endless()) continue;
        period = work.cycle() != nullptr ? common_period(period, work.period()) : 0;
    }
    return period;
}

SourcePtr CorePlan::repeating_schedule() const {
    const Picoseconds period = schedule_period();
    if (period == 0 ||
        let_through_.pieces * static_cast<double>(period) > most_precomputed_slices) {
        return nullptr;
    }
    Dispatcher played = dispatcher(0, 0, shift(0), Dispatcher::Detail::slices);
    const auto backlogs = [&] {
        std::vector<Picoseconds> all(enclaves().size());
        for (std::size_t i = 0; i < all.size(); ++i) all[i] = played.backlog(i);
        return all;
    };
    const std::vector<Picoseconds> before = backlogs();
    const std::vector<Detour> slices = one_period(played, period);
    // What a policy carries over shows only in what it does next.
    if (backlogs() != before || (carries_over_ && one_period(played, period) != slices))
        return nullptr;
    return std::make_shared<Cycle>(slices, period);
}

Dispatcher CorePlan::dispatcher_for_run(std::int64_t node, Picoseconds time) const {
    using Detail = Dispatcher::Detail;
    const Scheduler& scheduler = *spec_->scheduler;
    if (!precompute_ || spec_->keeps_figures || scheduler.listens() || !all_have_sources())
        return dispatcher(node, time);
    return dispatcher(node, time, 0, scheduler.minds_pieces() ? Detail::slices : Detail::pooled);
}

Dispatcher CorePlan::dispatcher(std::int64_t node, Picoseconds time, Picoseconds back,
                                Dispatcher::Detail detail) const {
    const Scheduler& scheduler = *spec_->scheduler;
    const Picoseconds origin = placement_->origin(node) - back;
    std::unique_ptr<Policy> policy = scheduler.start(names_, origin);
    // Before the application starts there is nothing to listen to, so no backlog can be known.
    Picoseconds start = scheduler.listens() ? time : time - queue_lookback_;
    std::vector<Feed> feeds;
    for (const std::size_t index : enclaves()) {
        const Enclave& enclave = spec_->enclaves[index];
        const auto reservation = scheduler.reservation(enclave.name);
        Stream stream = placement_->enclave(index, node);
        stream.shift -= back;
        if (carries_over_) {
            const RandomKey draws = RandomKey(spec_->seed, Purpose::tick).child(enclave.name);
            policy->set_clock(feeds.size(), {stream.shift, placement_->span_of(index),
                                             draws.child(scheduler.skew() ? node : -1)});
            // A queue that never empties never forgets when it began, so that must not vary.
            if (enclave.work && enclave.work->endless())
                start = stream.shift - past() - queue_lookback_;
        }
        feeds.push_back(
            {.stream = stream,
             .from = overloaded_[index] ? 0 : -never,
             .budgets = reservation ? cycle_ / reservation->period * reservation->budget : 0});
    }
    Dispatcher dispatcher(std::move(policy), feeds, start,
                          scheduler.partition().value_or(Partition{.cores = 1, .of = 1}),
                          switch_cost_, detail);
    dispatcher.repeats(origin, cycle_);
    dispatcher.skip_to(time);
    return dispatcher;
}

}  // namespace detour
