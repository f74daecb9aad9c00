#include "ranks/task_runtime.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/progress.hpp"
#include "node/computation.hpp"

namespace detour {

// A lane has its core's number, and the accelerator the one after the last core's.
TaskRuntime::TaskRuntime(const TaskProgram& program, std::int64_t node, Cores& cores,
                         TaskEngine& engine, bool recorded, std::pmr::memory_resource* memory)
    : restraint_(program.restraint(node)),
      watched_(memory),
      // Launches, and what a scheduler hears, tie the communication core to the others.
      courier_leads_(restraint_.notice > 0 && program.launch == 0 &&
                     !cores.model().spec().scheduler->listens()),
      recorded_(recorded),
      courier_(program, node, cores, engine, recorded, memory),
      handed_(memory),
      events_(memory),
      program_(&program),
      tasks_(&program.tasks_of(node)),
      cores_(&cores),
      engine_(&engine),
      first_rank_(node * program.threads.cores()),
      total_(program.steps * std::ssize(*tasks_)),
      slots_(std::bit_ceil(static_cast<std::size_t>(std::min(program.window, total_))), memory),
      pools_(memory),
      away_(memory),
      utility_free_(static_cast<std::size_t>(program.threads.utility), memory) {
    const Threads& threads = program.threads;
    require(threads.cores() == cores.model().layout().ranks && cores.model().layout().threads == 1,
            "the runtime's threads are not as many as the node's cores. Make them equal.");
    require(total_ <= most_tasks_a_node, "a node has too many tasks in all. Give fewer steps.");
    const std::size_t pools =
        first_core_pool + static_cast<std::size_t>(program.balanced ? 1 : threads.application);
    pools_.reserve(pools);
    while (pools_.size() < pools) pools_.emplace_back(memory);
    tally_.work.resize(static_cast<std::size_t>(threads.cores()) + 1);
    for (std::int32_t lane = 0; lane <= threads.cores(); ++lane) {
        if (lane < threads.cores()) cores.start(rank_of(lane));
        if (lane < threads.application || lane >= threads.cores() - threads.main) {
            pools_[pool_of(lane)].idle.push({0, lane});
        }
    }
    events_.push({0, 0, TaskEvent::start});
}

TaskTally TaskRuntime::tally() const {
    TaskTally all = tally_;
    const auto core = static_cast<std::size_t>(program_->threads.communication_core());
    all.work[core] += courier_.work_done();
    return all;
}

void TaskRuntime::advance() {
    now_ = next_event_;
    while (courier_.next_arrival() == now_) {
        const TaskEvent input = courier_.receive();
        take_input(input.task(), input.time());
    }
    const auto first = [this] {
        return std::min(first_of(events_).time(), first_of(watched_).time());
    };
    do {
        stop_if_asked();
        // Cores choose only once all that ends at this moment has ended.
        while (first() == now_) {
            const bool watched = first_of(watched_) < first_of(events_);
            const TaskEvent event = (watched ? watched_ : events_).pop();
            if (watched) courier_.send(event);
            handle(event);
        }
        call_back();
        start_tasks();
    } while (first() == now_);
    next_event_ = std::min(first(), courier_.next_arrival());
    if (!away_.empty() && !pools_[first_core_pool].ready.empty()) {
        next_event_ = std::min(next_event_, away_.top().back);
    }
}

void TaskRuntime::stir(Pool& pool) {
    if (!std::exchange(pool.stirred, true))
        pool.next_stirred = std::exchange(first_stirred_, &pool);
}

void TaskRuntime::call_back() {
    while (!away_.empty() && away_.top().back <= now_) {
        pools_[first_core_pool].idle.push(away_.pop().idle);
        stir(pools_[first_core_pool]);
    }
}

void TaskRuntime::start_tasks() {
    for (; first_stirred_ != nullptr; first_stirred_ = first_stirred_->next_stirred) {
        Pool& pool = *first_stirred_;
        pool.stirred = false;
        const bool shared = program_->balanced && &pool == &pools_[first_core_pool];
        while (!pool.ready.empty() && !pool.idle.empty()) {
            const auto [since, lane] = pool.idle.pop();
            // A thread needs its core to take a task, so meanwhile another can.
            const Picoseconds back = shared ? cores_->earliest_start(rank_of(lane), now_) : now_;
            if (back > now_) {
                away_.push({back, {since, lane}});
                continue;
            }
            run(pool.ready.pop(), lane);
        }
    }
}

void TaskRuntime::handle(TaskEvent event) {
    switch (event.kind()) {
        case TaskEvent::start:
            fill_window();
            break;
        case TaskEvent::ready:
            make_ready(event.task());
            break;
        case TaskEvent::end:
            pools_[pool_of(event.lane())].idle.push({now_, event.lane()});
            stir(pools_[pool_of(event.lane())]);
            [[fallthrough]];
        case TaskEvent::fence:
            end(event.task());
    }
}

std::int32_t TaskRuntime::lacking(const TaskSpec& task) const {
    if (next_ - newest_ended_ > task.reach) return static_cast<std::int32_t>(task.inputs.size());
    std::int32_t count = 0;
    for (const TaskEdge& edge : task.inputs) {
        if (edge.steps > next_step_) continue;
        if (edge.route == TaskEdge::local) {
            count += ended(((next_step_ - edge.steps) * std::ssize(*tasks_)) + edge.task) ? 0 : 1;
        } else {
            const bool wraps =
                program_->routes[static_cast<std::size_t>(edge.route)].kind != Route::mesh;
            count += wraps || program_->peer(courier_.site(), edge.route, -1) != nobody ? 1 : 0;
        }
    }
    return count;
}

void TaskRuntime::fill_window() {
    while (next_ < std::min(total_, oldest_ + program_->window)) {
        const TaskSpec& task = (*tasks_)[static_cast<std::size_t>(next_index_)];
        Slot slot{.ready = now_, .needs = lacking(task), .index = next_index_};
        if (slot.needs > 0 && !early_.empty()) {
            if (const auto entry = early_.extract(next_)) {
                slot.needs += entry.mapped().needs;
                slot.ready = std::max(now_, entry.mapped().ready);
            }
        }
        if (program_->analysis > 0 && task.kind <= TaskSpec::accelerator)
            slot.ready = std::max(slot.ready, analyse());
        slots_[place(next_++)] = slot;
        if (slot.needs == 0) make_ready(next_ - 1);
        if (++next_index_ < std::ssize(*tasks_)) continue;
        next_index_ = 0;
        ++next_step_;
    }
}

Picoseconds TaskRuntime::analyse() {
    const auto first = std::ranges::min_element(utility_free_);
    const auto core =
        program_->threads.application + static_cast<std::int32_t>(first - utility_free_.begin());
    return *first =
               work_on(core, std::max(*first, now_), cores_->model().stretch(program_->analysis));
}

void TaskRuntime::take_input(TaskId task, Picoseconds time) {
    Slot& slot = in_window(task) ? slots_[place(task)] : early_[task];
    slot.ready = std::max(slot.ready, time);
    if (--slot.needs == 0) make_ready(task);
}

void TaskRuntime::make_ready(TaskId task) {
    if (const Picoseconds time = slots_[place(task)].ready; time > now_) {
        events_.push({time, task, TaskEvent::ready});
        return;
    }
    const TaskSpec& ready = spec(task);
    if (ready.kind == TaskSpec::fence) {
        expect_end(ready, {now_, task, TaskEvent::fence});
        return;
    }
    const std::int32_t past_cores = program_->threads.cores();
    const std::array lanes{ready.core, past_cores, past_cores - 1};
    const std::size_t index = pool_of(lanes.at(ready.kind));
    pools_[index].ready.push(task);
    if (!pools_[index].idle.empty()) stir(pools_[index]);
}

void TaskRuntime::count_work(std::int32_t core, Picoseconds work) {
    Picoseconds& total = tally_.work[static_cast<std::size_t>(core)];
    total = later(total, work);
}

Picoseconds TaskRuntime::work_on(std::int32_t core, Picoseconds start, Picoseconds work) {
    count_work(core, work);
    return compute(*cores_, rank_of(core), start, work);
}

void TaskRuntime::run(TaskId task, std::int32_t lane) {
    // A division costs less than the task's slot, which may have left the cache.
    const auto [step, index] = lap(task, std::ssize(*tasks_));
    const TaskSpec& started = (*tasks_)[static_cast<std::size_t>(index)];
    RandomKey key;
    if (!started.duration.fixed()) {
        key = RandomKey(cores_->model().spec().seed, Purpose::compute)
                  .child(started.draws)
                  .child(courier_.site().node);
    }
    const Picoseconds work = started.duration.draw(key, step);
    tally_.tasks += started.kind == TaskSpec::main ? 0 : 1;
    Picoseconds start = now_;
    Picoseconds end = 0;
    if (started.kind == TaskSpec::accelerator) {
        if (program_->launch > 0) start = courier_.launch(now_);
        end = within_limit(later(start, work));
        tally_.work.back() += work;
    } else {
        const Picoseconds stretched = cores_->model().stretch(work);
        if (delayed_ != nullptr && delayed_->take({task, now_, stretched, lane, started.sends()}))
            return count_work(lane, stretched);
        end = work_on(lane, now_, stretched);
    }
    expect_end(started, {end, task, TaskEvent::end, lane});
    if (!recorded_) return;
    constexpr std::size_t most_rows = 10'000'000;
    tally_.timeline.insert(tally_.timeline.end(), {lane, step, started.number, start, end});
    if (tally_.timeline.size() > 5 * most_rows) {
        throw Error("timeline: a node runs over 10,000,000 tasks. Record a shorter run.");
    }
}

void TaskRuntime::expect_end(const TaskSpec& task, TaskEvent event) {
    const bool counts_as_running = restraint_.notice == 0 && task.kind != TaskSpec::fence;
    (task.sends() || counts_as_running ? watched_ : events_).push(event);
}

void TaskRuntime::end(TaskId task) {
    Slot& slot = slots_[place(task)];
    slot.needs = -1;
    newest_ended_ = std::max(newest_ended_, task);
    const std::int64_t count = std::ssize(*tasks_);
    const TaskId first_of_step = task - slot.index;
    for (const TaskEdge& edge : spec(task).outputs) {
        const TaskId next = first_of_step + (edge.steps * count) + edge.task;
        if (in_window(next)) take_input(next, now_);
    }
    if (task != oldest_) return;
    while (oldest_ < next_ && slots_[place(oldest_)].needs < 0) ++oldest_;
    for (; (steps_ended_ + 1) * count <= oldest_; ++steps_ended_) {
        engine_->end_step(steps_ended_, now_);
        if (!cores_->model().spec().scheduler->listens()) continue;
        for (std::int32_t core = 0; core < program_->threads.cores(); ++core) {
            cores_->hear(rank_of(core), AppEvent::leaves_collective, now_);
        }
    }
    fill_window();
}

}  // namespace detour
