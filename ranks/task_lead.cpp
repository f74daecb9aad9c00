// How a runtime is driven on a large machine, whose nodes do not fit into the cache together.
//
// A letter can delay a send at once, so the couriers of all nodes must keep close in time. But what
// a letter does to the cores leads to no send within the node's notice. So the courier, whose state
// is small, works that far ahead, and the cores then play all that time's events in one go.

#include <ranges>

#include "ranks/task_runtime.hpp"

namespace detour {

void TaskRuntime::send_until(Picoseconds horizon) {
    if (!courier_leads_) return play_until(horizon);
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
            const TaskEvent ended = watched_.pop();
            courier_.send(ended);
            handed_.push_back(ended);
        }
    }
}

void TaskRuntime::catch_up(Picoseconds until) {
    for (const TaskEvent event : handed_) {
        if (event.kind() == TaskEvent::ready) {
            prefetch_line(&slots_[place(event.task())]);
        } else {
            prefetch_slots(event.task());
        }
    }
    constexpr std::size_t most_prefetched = 32;
    for (const TaskEvent event : events_.front(most_prefetched)) {
        if (event.kind() == TaskEvent::end && event.time() < until) prefetch_slots(event.task());
    }
    for (const TaskEvent event : handed_) {
        // An input carries its time, and so may be taken early.
        if (event.kind() == TaskEvent::ready) {
            take_input(event.task(), event.time());
        } else {
            events_.push(event);
        }
    }
    handed_.clear();
    play_until(until);
}

void TaskRuntime::play_until(Picoseconds until) {
    DelayedTasks delayed(*cores_, first_rank_);
    // Timelines and lags take each task's end as it starts.
    const bool delays = courier_leads_ && !recorded_ && cores_->lags() == nullptr;
    delayed_ = delays ? &delayed : nullptr;
    while (next_event_ < until) {
        advance();
        if (next_event_ < std::min(delayed.due(), until)) continue;
        delayed.finish([this](const DelayedTasks::Task& task, Picoseconds end) {
            (task.sends ? watched_ : events_).push({end, task.id, TaskEvent::end, task.core});
            next_event_ = std::min(next_event_, end);
        });
    }
    delayed_ = nullptr;
}

void TaskRuntime::prefetch(std::size_t stage, Picoseconds horizon) const {
    if (stage == 0) return prefetch_between(this, &events_);
    if (stage == 1) {
        watched_.prefetch(4);
        courier_.prefetch_arrivals();
        courier_.prefetch_core();
        prefetch_line(handed_.data() + handed_.size());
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
        pool.ready.prefetch(courier_leads_ ? 16 : 8);
        return pool.idle.prefetch(1);
    }
    prefetch_between(&pool, &pool + 1);
    prefetch_line(utility_free_.data());
    // Behind a courier all lanes are about to change tasks, and otherwise only the first to end.
    const std::int32_t lanes = courier_leads_ ? program_->threads.cores() : 1;
    const std::int32_t lane = courier_leads_ ? 0 : first.lane();
    for (const Picoseconds* times : {tally_.work.data(), cores_->free_until(first_rank_)})
        prefetch_between(times + lane, times + std::min(lane + lanes, program_->threads.cores()));
    events_.prefetch(courier_leads_ ? 8 : 1);
    if (courier_leads_) return;
    if (!watched_.empty()) prefetch_slots(first.task());
    // Letters wait for as long as all lanes are busy.
    for (const TaskCourier::Arrival& arrival : courier_.first_arrivals(4))
        prefetch_line(&slots_[place(arrival.event.task())]);
}

inline void TaskRuntime::prefetch_slots(TaskId task) const {
    prefetch_line(&slots_[place(task)]);
    const std::int64_t count = std::ssize(*tasks_);
    const std::int64_t index = task % count;
    for (const TaskEdge& edge :
         (*tasks_)[static_cast<std::size_t>(index)].outputs | std::views::take(8))
        prefetch_line(&slots_[place(task - index + (edge.steps * count) + edge.task)]);
}

}  // namespace detour
