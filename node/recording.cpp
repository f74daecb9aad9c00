#include "node/recording.hpp"

#include <algorithm>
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

Releases Recording::at(RandomKey /*stream*/, Picoseconds time) const {
    const Stretch* stretch = first_;
    if (time <= stretch->steps.back().time)
        return {.before = 0, .next = stretch->steps.back().time};
    while (time > stretch->steps.back().time) {
        const Stretch* next = stretch->next.load(std::memory_order_acquire);
        stretch = next != nullptr ? next : extend(stretch);
    }
    const Step* step = stretch->index.find(stretch->steps, time);
    return {.before = step->amount, .next = step->time};
}

}  // namespace detour
