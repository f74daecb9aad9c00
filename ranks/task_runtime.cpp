#include "ranks/task_runtime.hpp"

#include <algorithm>
#include <bit>

#include "core/progress.hpp"
#include "node/computation.hpp"

namespace detour {
namespace {

/// After the pools of the accelerator and the main thread. Under dynamic mapping it is the last.
constexpr std::size_t first_core_pool = 2;

/// Prefetches the first of the items. GCC drops the call of a function that only prefetches, so it
/// must be inlined.
template <class Item>
[[gnu::always_inline]] inline void fetch(std::span<const Item> items) {
    constexpr std::size_t line = 64;
    constexpr std::size_t most = 8 * line;
    const auto bytes = std::as_bytes(items);
    if (bytes.empty()) return;
    for (std::size_t at = 0; at < std::min(bytes.size(), most); at += line)
        __builtin_prefetch(&bytes[at]);
    __builtin_prefetch(&bytes.back());
}

}  // namespace

// A lane has its core's number, and the accelerator the one after the last core's.
TaskRuntime::TaskRuntime(const TaskProgram& program, std::int64_t node, Cores& cores,
                         TaskEngine& engine, bool recorded)
    : notes_(recorded && program.threads.communication > 0),
      recorded_(recorded),
      notice_(program.notice(node)),
      program_(&program),
      tasks_(&program.tasks_of(node)),
      site_(program.site(node)),
      cores_(&cores),
      engine_(&engine),
      total_(program.steps * std::ssize(*tasks_)),
      slots_(std::bit_ceil(static_cast<std::size_t>(std::min(program.window, total_)))),
      pools_(static_cast<std::size_t>(program.balanced ? 1 : program.threads.application) +
             first_core_pool),
      utility_free_(static_cast<std::size_t>(program.threads.utility)) {
    const Threads& threads = program.threads;
    require(threads.cores() == cores.model().layout().ranks && cores.model().layout().threads == 1,
            "the runtime's threads are not as many as the node's cores. Make them equal.");
    require(total_ <= most_tasks_a_node, "a node has too many tasks in all. Give fewer steps.");
    tally_.work.resize(static_cast<std::size_t>(threads.cores()) + 1);
    for (std::int32_t lane = 0; lane <= threads.cores(); ++lane) {
        if (lane < threads.cores()) cores.start(rank_of(lane));
        if (lane < threads.application || lane >= threads.cores() - threads.main) {
            pools_[pool_of(lane)].idle.push({0, lane});
        }
    }
    events_.push({0, 0, Event::start});
}

std::size_t TaskRuntime::pool_of(std::int32_t lane) const {
    const Threads& threads = program_->threads;
    if (lane >= threads.application) return lane == threads.cores() ? 0 : 1;
    return first_core_pool + static_cast<std::size_t>(program_->balanced ? 0 : lane);
}

void TaskRuntime::advance() {
    now_ = next_event_;
    while (!arrivals_.empty() && std::get<0>(arrivals_.top()) == now_) {
        const auto [time, task, size] = arrivals_.pop();
        receive(task, size);
    }
    const auto first = [this] {
        return std::min(first_of(events_).time(), first_of(sending_).time());
    };
    do {
        stop_if_asked();
        // Cores choose only once all that ends at this moment has ended.
        while (first() == now_)
            handle((first_of(sending_) < first_of(events_) ? sending_ : events_).pop());
        call_back();
        start_tasks();
    } while (first() == now_);
    next_event_ = std::min(first(), arrivals_.empty() ? never : std::get<0>(arrivals_.top()));
    if (!away_.empty() && !pools_[first_core_pool].ready.empty()) {
        next_event_ = std::min(next_event_, away_.top().back);
    }
}

void TaskRuntime::prefetch(std::size_t stage) const {
    if (stage == 0) return fetch(std::span(this, 1));
    if (stage == 1) {
        fetch(arrivals_.items());
        fetch(sending_.items());
        fetch(events_.items());
        fetch(std::span(pools_).subspan(first_core_pool));
        fetch(std::span(tally_.work));
        fetch(std::span(cores_->free_until(rank_of(0)), tally_.work.size() - 1));
        __builtin_prefetch(stirred_.data());
        __builtin_prefetch(utility_free_.data());
        return;
    }
    if (slots_.empty()) return;
    const Event event = std::min(first_of(sending_), first_of(events_));
    const Pool& pool = pools_[pool_of(first_of(sending_).lane())];
    fetch(pool.ready.items());
    __builtin_prefetch(pool.idle.items().data());
    __builtin_prefetch(&slots_[place(event.task())]);
    for (const Arrival& arrival :
         arrivals_.items().first(std::min<std::size_t>(arrivals_.items().size(), 4)))
        __builtin_prefetch(&slots_[place(std::get<1>(arrival))]);
    if (sending_.empty()) return;
    const TaskId task = sending_.top().task();
    __builtin_prefetch(&slots_[place(task)]);
    const std::int64_t count = std::ssize(*tasks_);
    const std::int64_t index = task % count;
    for (const TaskEdge& edge : (*tasks_)[static_cast<std::size_t>(index)].outputs)
        __builtin_prefetch(&slots_[place(task - index + (edge.steps * count) + edge.task)]);
}

void TaskRuntime::call_back() {
    while (!away_.empty() && away_.top().back <= now_) {
        pools_[first_core_pool].idle.push(away_.pop().idle);
        stirred_.push_back(first_core_pool);
    }
}

void TaskRuntime::start_tasks() {
    for (const std::size_t index : stirred_) {
        const bool shared = program_->balanced && index == first_core_pool;
        for (Pool& pool = pools_[index]; !pool.ready.empty() && !pool.idle.empty();) {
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
    stirred_.clear();
}

void TaskRuntime::handle(Event event) {
    switch (event.kind()) {
        case Event::start:
            fill_window();
            break;
        case Event::ready:
            make_ready(event.task());
            break;
        case Event::end:
            stirred_.push_back(pool_of(event.lane()));
            pools_[stirred_.back()].idle.push({now_, event.lane()});
            [[fallthrough]];
        case Event::fence:
            end(event.task());
    }
}

std::int32_t TaskRuntime::lacking(const TaskSpec& task) const {
    std::int32_t count = 0;
    for (const TaskEdge& edge : task.inputs) {
        if (edge.steps > next_step_) continue;
        if (edge.route == TaskEdge::local) {
            count += ended(((next_step_ - edge.steps) * std::ssize(*tasks_)) + edge.task) ? 0 : 1;
        } else {
            const bool wraps =
                program_->routes[static_cast<std::size_t>(edge.route)].kind != Route::mesh;
            count += wraps || program_->peer(site_, edge.route, -1) != nobody ? 1 : 0;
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
        events_.push({time, task, Event::ready});
        return;
    }
    const TaskSpec& ready = spec(task);
    if (ready.kind == TaskSpec::fence) {
        events_.push({now_, task, Event::fence});
        return;
    }
    const std::int32_t past_cores = program_->threads.cores();
    const std::array lanes{ready.core, past_cores, past_cores - 1};
    const std::size_t index = pool_of(lanes.at(ready.kind));
    pools_[index].ready.push(task);
    if (!pools_[index].idle.empty()) stirred_.push_back(index);
}

Picoseconds TaskRuntime::work_on(std::int32_t core, Picoseconds start, Picoseconds work,
                                 Activity activity) {
    Picoseconds& total = tally_.work[static_cast<std::size_t>(core)];
    total = later(total, work);
    if (activity != Activity::compute || cores_->lags() == nullptr)
        return cores_->finish(rank_of(core), start, work, activity);
    return compute(*cores_, rank_of(core), start, work);
}

Picoseconds TaskRuntime::communicate(Picoseconds start, Picoseconds work, Activity activity) {
    const Threads& threads = program_->threads;
    if (threads.communication == 0) return within_limit(later(start, work));
    return work_on(threads.application + threads.utility, start, work, activity);
}

[[gnu::noinline]] Picoseconds TaskRuntime::handle_noted(Activity activity, const Letter& letter) {
    const Threads& threads = program_->threads;
    const std::int32_t core = threads.application + threads.utility;
    const bool sends = activity == Activity::send;
    const Arrival arrival{now_, letter.task, letter.size};
    const std::int64_t other =
        sends ? letter.node : senders_.extract(senders_.lower_bound({arrival, 0})).mapped();
    const auto work =
        noting(*cores_, rank_of(core), {(other * threads.cores()) + core, letter.size, letter.task},
               std::bind_front(&TaskRuntime::communicate, this));
    const MessageCost cost = engine_->cost(letter.size);
    return sends ? Endpoint{communication_free_, send_port_}.send(now_, cost, work)
                 : Endpoint{communication_free_, receive_port_}.receive(now_, cost, work);
}

[[gnu::noinline]] void TaskRuntime::note_sender(std::int64_t from, Picoseconds time,
                                                const Letter& letter, Wide order) {
    senders_.emplace(std::pair(Arrival{time, letter.task, letter.size}, order), from);
}

void TaskRuntime::run(TaskId task, std::int32_t lane) {
    const TaskSpec& started = spec(task);
    const bool needs_step = recorded_ || !started.duration.fixed();
    const std::int64_t step = needs_step ? task / std::ssize(*tasks_) : 0;
    RandomKey key;
    if (!started.duration.fixed()) {
        key = RandomKey(cores_->model().spec().seed, Purpose::compute)
                  .child(started.draws)
                  .child(site_.node);
    }
    const Picoseconds work = started.duration.draw(key, step);
    Picoseconds start = now_;
    Picoseconds end = 0;
    if (started.kind == TaskSpec::accelerator) {
        if (program_->launch > 0) start = communicate(now_, program_->launch, Activity::compute);
        end = within_limit(later(start, work));
        tally_.work.back() += work;
    } else {
        end = work_on(lane, now_, cores_->model().stretch(work));
    }
    tally_.tasks += started.kind == TaskSpec::main ? 0 : 1;
    (started.sends ? sending_ : events_).push({end, task, Event::end, lane});
    if (!recorded_) return;
    constexpr std::size_t most_rows = 10'000'000;
    tally_.timeline.insert(tally_.timeline.end(), {lane, step, started.number, start, end});
    if (tally_.timeline.size() > 5 * most_rows) {
        throw Error("timeline: a node runs over 10,000,000 tasks. Record a shorter run.");
    }
}

void TaskRuntime::end(TaskId task) {
    Slot& slot = slots_[place(task)];
    slot.needs = -1;
    const std::int64_t count = std::ssize(*tasks_);
    const TaskId first_of_step = task - slot.index;
    for (const TaskEdge& edge : spec(task).outputs) {
        if (edge.route != TaskEdge::local) {
            send(edge, (first_of_step / count) + edge.steps);
        } else if (const TaskId next = first_of_step + (edge.steps * count) + edge.task;
                   in_window(next)) {
            take_input(next, now_);
        }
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

void TaskRuntime::send(const TaskEdge& edge, std::int64_t step) {
    const std::int64_t peer = program_->peer(site_, edge.route, 1);
    if (peer == nobody || step >= program_->steps) return;
    const TaskId task = (step * std::ssize(program_->tasks_of(peer))) + edge.task;
    if (peer == site_.node) return take_input(task, now_);
    Endpoint sender{communication_free_, send_port_};
    const Picoseconds leaves = notes_
                                   ? handle_noted(Activity::send, {peer, task, edge.size})
                                   : sender.send(now_, engine_->cost(edge.size),
                                                 std::bind_front(&TaskRuntime::communicate, this));
    engine_->send(site_.node, leaves, {peer, task, edge.size});
}

void TaskRuntime::receive(TaskId task, Bytes size) {
    if (notes_) return take_input(task, handle_noted(Activity::receive, {site_.node, task, size}));
    Endpoint receiver{communication_free_, receive_port_};
    take_input(task, receiver.receive(now_, engine_->cost(size),
                                      std::bind_front(&TaskRuntime::communicate, this)));
}

}  // namespace detour
