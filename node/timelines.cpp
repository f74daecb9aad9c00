#include "node/timelines.hpp"

#include <algorithm>
#include <bit>

#include "core/progress.hpp"
#include "node/timeline.hpp"

namespace detour {
namespace {

Gap gap_of(const Surroundings& answer) { return {.taken = answer.before, .until = answer.next}; }

std::uint64_t bit_if(bool wanted, std::size_t core) {
    return static_cast<std::uint64_t>(wanted) << core;
}

template <class Visit>
void for_each(std::uint64_t cores, const Visit& visit) {
    for (; cores != 0; cores &= cores - 1) visit(static_cast<std::size_t>(std::countr_zero(cores)));
}

/// Those of `cores` that pass a test.
template <class Test>
std::uint64_t select(std::uint64_t cores, const Test& test) {
    std::uint64_t found = 0;
    for_each(cores, [&](std::size_t core) { found |= bit_if(test(core), core); });
    return found;
}

}  // namespace

void Timelines::open(const CorePlan& plan, Rank rank, std::int64_t thread, Window* windows) {
    for (const CorePlan::Track& track : plan.tracks())
        *windows++ = {.shift = track.only_shifted ? plan.shift(track, rank, thread) : 0};
}

Stream Timelines::stream(std::size_t track, std::size_t core) const {
    const CorePlan::Track& own = plan_->tracks()[track];
    const auto& [rank, free_until, windows, marks] = cores_[core];
    if (own.only_shifted) return {own.source, {}, windows[track].shift};
    return plan_->stream(own, rank, thread_, {marks, marks != nullptr ? plan_->bookmarks() : 0});
}

void Timelines::ask(Some cores) {
    for (std::size_t track = 0; track < tracks_; ++track) {
        const Some open = select(cores, [&](std::size_t core) {
            return !cores_[core].windows[track].holds(moments_[core]);
        });
        if (open == 0) continue;
        if (plan_->tracks()[track].only_shifted) {
            ask_shifted(track, open);
        } else {
            ask_each(track, open);
        }
    }
}

void Timelines::ask_shifted(std::size_t track, Some cores) {
    Moments own;
    std::array<Window*, most_cores> windows;
    std::array<Surroundings, most_cores> found;
    std::size_t count = 0;
    for_each(cores, [&](std::size_t core) {
        windows[count] = &cores_[core].windows[track];
        own[count] = moments_[core] - windows[count]->shift;
        ++count;
    });
    plan_->tracks()[track].source->at_all(std::span(own).first(count), found);
    for (std::size_t i = 0; i < count; ++i) {
        Window& window = *windows[i];
        window.last = found[i].last + window.shift;
        window.next = found[i].next == never ? never : later(found[i].next, window.shift);
        window.before = found[i].before;
    }
}

void Timelines::ask_each(std::size_t track, Some cores) {
    if (const auto mark = plan_->tracks()[track].bookmark;
        mark && cores_.front().marks != nullptr) {
        for_each(cores, [&](std::size_t core) { __builtin_prefetch(&cores_[core].marks[*mark]); });
        for_each(cores, [&](std::size_t core) { cores_[core].marks[*mark].prefetch(); });
    }
    for_each(cores, [&](std::size_t core) {
        const Stream own = stream(track, core);
        const Picoseconds time = moments_[core];
        const auto [before, next] = own.at(time);
        // Without a bookmark to tell, the last release may have been a moment ago.
        const bool known = own.bookmark != nullptr && own.bookmark->holds(time - own.shift);
        cores_[core].windows[track] = {.last = known ? own.bookmark->start + own.shift : time - 1,
                                       .next = next,
                                       .before = before};
    });
}

inline Surroundings Timelines::answer(std::size_t core) const {
    Surroundings sum{.before = 0, .next = never, .last = -never};
    for (const Window& window : std::span(cores_[core].windows, tracks_)) {
        sum = {.before = later(sum.before, window.before),
               .next = std::min(sum.next, window.next),
               .last = std::max(sum.last, window.last)};
    }
    return sum;
}

void Timelines::recall(Some all) {
    // The windows are still there, unless the core was asked alone since.
    const Some moved = select(all, [&](std::size_t core) {
        const Surroundings found = answer(core);
        gaps_[core] = gap_of(found);
        moments_[core] = cores_[core].free_until;
        return found.last >= moments_[core] || moments_[core] > found.next;
    });
    ask(moved);
    for_each(moved, [&](std::size_t core) { gaps_[core] = gap_of(answer(core)); });
}

void Timelines::reach(Some cores) {
    for (unsigned step = 1; cores != 0; ++step) {
        ask(cores);
        cores = select(cores, [&](std::size_t core) {
            const Gap gap = gaps_[core] = gap_of(answer(core));
            moments_[core] = within_limit(later(levels_[core], gap.taken));
            return moments_[core] > gap.until;
        });
        if (step % 1024 == 0) stop_if_asked();
    }
}

void Timelines::advance(std::span<const Picoseconds> starts) {
    const auto is_behind = [&](std::size_t core) { return starts[core] > gaps_[core].until; };
    Some behind = 0;
    for (std::size_t core = 0; core < starts.size(); ++core) {
        moments_[core] = starts[core];
        behind |= bit_if(is_behind(core), core);
    }
    ask(behind);

    // The level at the start is at least this, and exactly this if the core is idle then. It is if
    // all the work since the known gap would fit between the last release and the start.
    std::array<Gap, most_cores> known;
    const Some unsure = select(behind, [&](std::size_t core) {
        const Surroundings found = answer(core);
        known[core] = gaps_[core];
        gaps_[core] = gap_of(found);
        levels_[core] = starts[core] - found.before;
        moments_[core] = levels_[core] + known[core].taken;
        return found.last >= moments_[core];
    });
    reach(select(unsure, [&](std::size_t core) {
        gaps_[core] = known[core];
        return moments_[core] > known[core].until;
    }));

    // Most of the rest start in the busy stretch right after their gap.
    const Some busy = select(unsure, is_behind);
    for_each(busy, [&](std::size_t core) {
        known[core] = gaps_[core];
        levels_[core] = known[core].level(starts[core]) + 1;
        moments_[core] = known[core].until + 1;
    });
    reach(busy);
    for_each(busy, [&](std::size_t core) {
        if (moments_[core] > starts[core]) {
            gaps_[core] = known[core];
        } else if (is_behind(core)) {
            advance_alone(core, starts[core]);
        }
    });
}

void Timelines::advance_alone(std::size_t core, Picoseconds start) {
    thread_local std::vector<Stream> streams;
    streams.resize(tracks_);
    for (std::size_t track = 0; Stream& each : streams) each = stream(track++, core);
    gaps_[core] = Timeline(streams).search(gaps_[core], start);
}

void Timelines::finish(std::span<Picoseconds> times, Picoseconds work) {
    if (times.empty()) return;
    const Some all = ~Some{0} >> (most_cores - times.size());
    within_limit(later(std::ranges::max(times), work));
    recall(all);
    advance(times);
    reach(select(all, [&](std::size_t core) {
        levels_[core] = later(gaps_[core].level(times[core]), work);
        moments_[core] = within_limit(later(levels_[core], gaps_[core].taken));
        return moments_[core] > gaps_[core].until;
    }));
    for (std::size_t core = 0; core < times.size(); ++core) {
        times[core] = levels_[core] + gaps_[core].taken;
        cores_[core].free_until = std::min(gaps_[core].until, time_limit);
    }
}

}  // namespace detour
