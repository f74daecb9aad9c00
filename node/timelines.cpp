#include "node/timelines.hpp"

#include <algorithm>
#include <vector>

#include "core/prefetch.hpp"
#include "core/progress.hpp"
#include "core/vectorised.hpp"
#include "node/timeline.hpp"

namespace detour {
namespace {

/// For the lanes that have no core.
constexpr Window endless{.last = -1, .next = never};

Window unused(const CorePlan& plan, const CorePlan::Track& track, Rank rank, std::int64_t thread) {
    return {.shift = track.only_shifted ? plan.shift(track, rank, thread) : 0};
}

/// `later`, in a form that vectorises.
[[gnu::always_inline]] inline Picoseconds sum_of(Picoseconds a, Picoseconds b) {
    const auto sum =
        static_cast<Picoseconds>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
    return ((a ^ sum) & (b ^ sum)) < 0 ? never : sum;
}

DETOUR_VECTORISED SomeCores outside(const Windows& windows, const Moments& moments,
                                    std::size_t cores) noexcept {
    SomeCores found = 0;
#pragma omp simd reduction(| : found)
    for (std::size_t i = 0; i < lanes_for(cores); ++i) {
        const Picoseconds early = moments[i] <= windows.last[i] ? 1 : 0;
        found |= bit_if(moments[i] > windows.next[i] ? 1 : early, i);
    }
    return found;
}

/// Sets each moment to its level and all that the windows have before them. Returns the latest.
DETOUR_VECTORISED Picoseconds aim(std::span<const Windows> tracks, const Moments& levels,
                                  Moments& moments, std::size_t cores) noexcept {
    Picoseconds latest = 0;
    for (const Moments* sums = &levels; const Windows& windows : tracks) {
        latest = 0;
#pragma omp simd reduction(max : latest)
        for (std::size_t i = 0; i < lanes_for(cores); ++i) {
            const Picoseconds sum = sum_of((*sums)[i], windows.before[i]);
            moments[i] = sum;
            latest = larger(latest, sum);
        }
        sums = &moments;
    }
    return latest;
}

/// All tracks as one. The shifts mean nothing.
DETOUR_VECTORISED void join(std::span<const Windows> tracks, Windows& all,
                            std::size_t cores) noexcept {
    for (const Windows* so_far = &tracks.front(); const Windows& windows : tracks) {
        const Picoseconds more = &windows == &tracks.front() ? 0 : -1;
#pragma omp simd
        for (std::size_t i = 0; i < lanes_for(cores); ++i) {
            all.before[i] = sum_of(so_far->before[i], windows.before[i] & more);
            all.next[i] = smaller(so_far->next[i], windows.next[i]);
            all.last[i] = larger(so_far->last[i], windows.last[i]);
        }
        so_far = &all;
    }
}

/// Sets the levels at which the work ends, if the cores are idle at their starts. A core surely is
/// if all the work since its known gap would fit between the last release and the start. Returns
/// the others.
DETOUR_VECTORISED SomeCores aim_past(const Windows& known, const Windows& found,
                                     const Moments& starts, Picoseconds work, Moments& levels,
                                     std::size_t cores) noexcept {
    SomeCores unsure = 0;
#pragma omp simd reduction(| : unsure)
    for (std::size_t i = 0; i < lanes_for(cores); ++i) {
        const Picoseconds level = starts[i] - found.before[i];
        levels[i] = sum_of(level, work);
        const Picoseconds behind = starts[i] > known.next[i] ? 1 : 0;
        unsure |= bit_if(found.last[i] >= level + known.before[i] ? behind : 0, i);
    }
    return unsure;
}

}  // namespace

void Timelines::open(const CorePlan& plan, Rank rank, std::int64_t thread, Window* windows) {
    for (const CorePlan::Track& track : plan.tracks())
        *windows++ = unused(plan, track, rank, thread);
}

Timelines::Timelines(const CorePlan& plan, std::int64_t thread, std::span<const Core> cores)
    : plan_(&plan), thread_(thread), cores_(cores) {
    thread_local std::vector<Windows> room;
    if (room.size() < plan.tracks().size()) room.resize(plan.tracks().size());
    tracks_ = std::span(room).first(plan.tracks().size());
}

void Timelines::fetch_windows() {
    for (std::size_t track = 0; track < tracks_.size(); ++track) {
        Windows& windows = tracks_[track];
        moved_[track] = 0;
        const auto set = [&windows](std::size_t core, Window window) {
            windows.shift[core] = window.shift;
            windows.last[core] = window.last;
            windows.next[core] = window.next;
            windows.before[core] = window.before;
        };
        const std::span<const Core> cores = cores_;
        const CorePlan::Track& own = plan_->tracks()[track];
        if (cores.front().windows != nullptr) {
            for (std::size_t core = 0; core < cores.size(); ++core)
                set(core, cores[core].windows[track]);
        } else {
            for (std::size_t core = 0; core < cores.size(); ++core)
                set(core, unused(*plan_, own, cores[core].rank, thread_));
        }
        for (std::size_t lane = cores.size(); lane < lanes_for(cores.size()); ++lane)
            set(lane, endless);
    }
}

void Timelines::keep_windows() const {
    const std::span<const Core> cores = cores_;
    if (cores.front().windows == nullptr) return;
    for (std::size_t track = 0; track < tracks_.size(); ++track) {
        const Windows& windows = tracks_[track];
        for_each_core(moved_[track], [&](std::size_t core) {
            Window& kept = cores[core].windows[track];
            kept.last = windows.last[core];
            kept.next = windows.next[core];
            kept.before = windows.before[core];
        });
    }
}

Stream Timelines::stream(std::size_t track, std::size_t core) const {
    const CorePlan::Track& own = plan_->tracks()[track];
    const auto& [rank, windows, marks] = cores_[core];
    if (own.only_shifted) return {own.source, {}, tracks_[track].shift[core]};
    return plan_->stream(own, rank, thread_, {marks, marks != nullptr ? plan_->bookmarks() : 0});
}

void Timelines::ask() {
    for (std::size_t track = 0; track < tracks_.size(); ++track) ask(track);
}

bool Timelines::ask(std::size_t track) {
    const SomeCores cores = outside(tracks_[track], moments_, cores_.size());
    if (cores == 0) return false;
    moved_[track] |= cores;
    if (const CorePlan::Track& own = plan_->tracks()[track]; own.only_shifted) {
        own.source->move(tracks_[track], cores, moments_);
    } else {
        ask_each(track, cores);
    }
    return true;
}

void Timelines::ask_each(std::size_t track, SomeCores cores) {
    if (const auto mark = plan_->tracks()[track].bookmark;
        mark && cores_.front().marks != nullptr) {
        for_each_core(cores, [&](std::size_t core) { prefetch_line(&cores_[core].marks[*mark]); });
        for_each_core(cores, [&](std::size_t core) { cores_[core].marks[*mark].prefetch(); });
    }
    Windows& windows = tracks_[track];
    for_each_core(cores, [&](std::size_t core) {
        const Stream own = stream(track, core);
        const Picoseconds time = moments_[core];
        const auto [before, next] = own.at(time);
        // Without a bookmark to tell, the last release may have been a moment ago.
        const bool known = own.bookmark != nullptr && own.bookmark->holds(time - own.shift);
        windows.last[core] = known ? own.bookmark->start + own.shift : time - 1;
        windows.next[core] = next;
        windows.before[core] = before;
    });
}

void Timelines::reach() {
    // Each track is asked about moments that have the others' latest answers in them. So the last
    // ones, which cost most to ask, are seldom asked twice.
    within_limit(aim(tracks_, levels_, moments_, cores_.size()));
    for (std::size_t step = 0, track = 0, unmoved = 0; unmoved < tracks_.size(); ++step) {
        if (ask(track)) {
            within_limit(aim(tracks_, levels_, moments_, cores_.size()));
            unmoved = 0;
        } else {
            ++unmoved;
        }
        track = track + 1 < tracks_.size() ? track + 1 : 0;
        if (step % 1024 == 1023) stop_if_asked();
    }
}

Gap Timelines::gap(std::size_t core) const {
    Gap found{.taken = moments_[core] - levels_[core], .until = never};
    for (const Windows& windows : tracks_) found.until = std::min(found.until, windows.next[core]);
    return found;
}

Gap Timelines::search_alone(std::size_t core, Picoseconds hint, Picoseconds start) const {
    thread_local std::vector<Stream> streams;
    streams.resize(tracks_.size());
    for (std::size_t track = 0; Stream& each : streams) each = stream(track++, core);
    const Timeline timeline(streams);
    return timeline.advance(timeline.advance(gap(core), hint), start);
}

void Timelines::settle(SomeCores cores, const Moments& starts, const Moments& hints,
                       Picoseconds work) {
    // Most that are not idle at their start are in the busy stretch right after their gap. A level
    // just above the gap's tells.
    for (bool probed = false; cores != 0; probed = true) {
        SomeCores probing = 0;
        for_each_core(cores, [&](std::size_t core) {
            const Picoseconds start = starts[core];
            if (moments_[core] > start) {
                levels_[core] = later(levels_[core] - 1, work);
            } else if (const Gap known = gap(core); start <= known.until) {
                levels_[core] = later(known.level(start), work);
            } else if (probed) {
                levels_[core] = later(search_alone(core, hints[core], start).level(start), work);
            } else {
                levels_[core] = known.level(start) + 1;
                probing |= bit_if(1, core);
            }
        });
        reach();
        cores = probing;
    }
}

void Timelines::finish(std::span<Picoseconds> times, std::span<Picoseconds> free_until,
                       Picoseconds work) {
    const auto fill = [](Moments& lanes, std::span<const Picoseconds> given) {
        std::fill(std::ranges::copy(given, lanes.begin()).out,
                  lanes.begin() + lanes_for(given.size()), 0);
    };
    fetch_windows();
    // The windows are still there, unless the core was asked alone since.
    fill(moments_, free_until);
    ask();
    Windows known;
    join(tracks_, known, cores_.size());

    Moments starts;
    fill(starts, times);
    for (std::size_t i = 0; i < times.size(); ++i) moments_[i] = std::max(moments_[i], starts[i]);
    ask();
    Windows found;
    join(tracks_, found, cores_.size());
    const SomeCores unsure = aim_past(known, found, starts, work, levels_, cores_.size());

    // Those go back to the least level that they can have at their start. A long busy stretch
    // most likely began at the earliest of the tracks' last releases since then.
    Moments hints;
    for_each_core(unsure, [&](std::size_t core) {
        moments_[core] =
            std::max(starts[core] - found.before[core] + known.before[core], known.next[core]);
        levels_[core] = moments_[core] - known.before[core];
        hints[core] = starts[core];
        for (const Windows& windows : tracks_) {
            if (windows.last[core] >= moments_[core])
                hints[core] = std::min(hints[core], windows.last[core]);
        }
    });
    if (unsure != 0) ask();
    reach();
    settle(unsure, starts, hints, work);

    join(tracks_, found, cores_.size());
    std::copy_n(moments_.begin(), times.size(), times.begin());
    std::copy_n(found.next.begin(), times.size(), free_until.begin());
    keep_windows();
}

}  // namespace detour
