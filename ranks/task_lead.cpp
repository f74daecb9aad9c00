// How a runtime is driven on a large machine, whose nodes do not fit into the cache together.
//
// A letter can delay a send at once, so the couriers of all nodes must keep close in time. But what
// a letter does to the cores leads to no send within the node's notice. So the courier, whose state
// is small, works that far ahead, and the cores then play all that time's events in one go.

#include <ranges>

#include "ranks/task_runtime.hpp"

namespace detour {

void TaskRuntime::send_until(Picoseconds horizon) {
    if (!courier_leads_) return catch_up(horizon);
    for (Picoseconds until = foreseen(); until < horizon; until = foreseen()) {
        run_courier(until);
        catch_up(until);
    }
    run_courier(horizon);
}

void TaskRuntime::run_courier(Picoseconds until) {
    for (;;) {
        const Picoseconds arrival = courier_.next_arrival();
        const Picoseconds end = first_of(watched_).time();
        if (std::min(arrival, end) >= until) return;
        if (arrival <= end) {
            handed_.push_back(courier_.receive());
        } else {
            handed_.push_back(watched_.pop());
            courier_.send(handed_.back());
        }
    }
}

void TaskRuntime::catch_up(Picoseconds until) {
    for (const TaskEvent event : handed_) __builtin_prefetch(&slots_[place(event.task())]);
    for (const TaskEvent event : handed_) {
        // An input carries its time, and so may be taken early.
        if (event.kind() == TaskEvent::ready) {
            take_input(event.task(), event.time());
        } else {
            events_.push(event);
        }
    }
    handed_.clear();
    while (next_event_ < until) advance();
}

void TaskRuntime::prefetch(std::size_t stage, Picoseconds horizon) const {
    if (stage == 0) return prefetch_between(this, &events_);
    if (stage == 1) {
        watched_.prefetch(4);
        courier_.prefetch_arrivals();
        courier_.prefetch_core();
        __builtin_prefetch(handed_.data() + handed_.size());
    }
    if (!courier_leads_ || foreseen() < horizon) prefetch_cores(stage);
}

inline void TaskRuntime::prefetch_cores(std::size_t stage) const {
    if (stage == 1) {
        prefetch_between(handed_.data(), handed_.data() + handed_.size());
        return prefetch_between(&events_, &early_);
    }
    const TaskEvent first = first_of(watched_);
    const Pool& pool = pools_[pool_of(first.lane())];
    if (stage == 3) {
        pool.ready.prefetch(8);
        return pool.idle.prefetch(1);
    }
    __builtin_prefetch(&pool);
    // Behind a courier all lanes are about to change tasks, and otherwise only the first to end.
    const std::int32_t lanes = courier_leads_ ? program_->threads.cores() : 1;
    const std::int32_t lane = courier_leads_ ? 0 : first.lane();
    for (const Picoseconds* times : {tally_.work.data(), cores_->free_until(first_rank_)})
        prefetch_between(times + lane, times + std::min(lane + lanes, program_->threads.cores()));
    events_.prefetch(courier_leads_ ? 8 : 1);
    if (courier_leads_ || watched_.empty()) return;
    __builtin_prefetch(&slots_[place(first.task())]);
    const std::int64_t count = std::ssize(*tasks_);
    const std::int64_t index = first.task() % count;
    for (const TaskEdge& edge :
         (*tasks_)[static_cast<std::size_t>(index)].outputs | std::views::take(8))
        __builtin_prefetch(&slots_[place(first.task() - index + (edge.steps * count) + edge.task)]);
}

}  // namespace detour
