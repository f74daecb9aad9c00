#include "node/recording.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace detour {

Recording::Recording(Dispatcher dispatcher, Picoseconds first_stretch, Load load)
    : first_stretch_(first_stretch), load_(load), dispatcher_(std::move(dispatcher)) {
    auto start = std::make_unique<Stretch>();
    start->steps = {{.time = dispatcher_.now(), .amount = 0}};
    first_ = start.get();
    stretches_.push_back(std::move(start));
}

const Recording::Stretch* Recording::extend(const Stretch* last) const {
    const std::scoped_lock lock(mutex_);
    if (const Stretch* next = last->next.load(std::memory_order_acquire)) return next;
    // Each stretch is as long as all before it, so that finding one stays logarithmic.
    const Picoseconds recorded = saturate(Wide{dispatcher_.now()} - first_->steps.front().time);
    const Picoseconds end = later(dispatcher_.now(), std::max(first_stretch_, recorded));
    auto stretch = std::make_unique<Stretch>();
    stretch->steps = {last->steps.back()};
    Picoseconds work = stretch->steps.back().amount;
    Picoseconds previous_end = -never;
    while (const auto slice = dispatcher_.next(end)) {
        if (slice->start != previous_end) {
            stretch->steps.push_back({.time = slice->start, .amount = work});
            if (++slices_ > most_detours) {
                throw Error(
                    "scheduler: its schedule does not repeat, and grows past 100,000,000 slices. "
                    "Shorten the run, or give the scheduler a longer period.");
            }
        }
        work += slice->duration;
        previous_end = slice->start + slice->duration;
    }
    stretch->steps.push_back({.time = end, .amount = work});
    stretch->index = StepIndex<&Step::time>(stretch->steps);
    stretches_.back()->next.store(stretch.get(), std::memory_order_release);
    stretches_.push_back(std::move(stretch));
    return stretches_.back().get();
}

const Recording::Stretch* Recording::stretch_at(Picoseconds time) const {
    const Stretch* stretch = first_;
    while (time > stretch->steps.back().time) {
        const Stretch* next = stretch->next.load(std::memory_order_acquire);
        stretch = next != nullptr ? next : extend(stretch);
    }
    return stretch;
}

Releases Recording::at(RandomKey /*stream*/, Picoseconds time) const {
    const Stretch* stretch = stretch_at(time);
    if (stretch == first_) return {.before = 0, .next = first_->steps.back().time};
    const Step* step = stretch->index.find(stretch->steps, time);
    return {.before = step->amount, .next = step->time};
}

void Recording::move(Windows& windows, SomeCores cores, const Moments& moments) const {
    std::array<const Stretch*, cores_in_batch> stretches;
    Moments times;
    bool too_early = false;
    for_each_core(cores, [&](std::size_t core) {
        times[core] = moments[core] - windows.shift[core];
        stretches[core] = stretch_at(times[core]);
        too_early = too_early || stretches[core] == first_;
        if (!too_early) stretches[core]->index.prefetch_bucket(times[core]);
    });
    if (too_early) return Source::move(windows, cores, moments);
    for_each_core(cores, [&](std::size_t core) {
        stretches[core]->index.prefetch_step(stretches[core]->steps, times[core]);
    });
    for_each_core(cores, [&](std::size_t core) {
        const Step* step = stretches[core]->index.find(stretches[core]->steps, times[core]);
        windows.last[core] = step[-1].time + windows.shift[core];
        windows.next[core] = saturate(Wide{step->time} + windows.shift[core]);
        windows.before[core] = step->amount;
    });
}

}  // namespace detour
