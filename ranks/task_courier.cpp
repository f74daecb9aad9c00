#include "ranks/task_courier.hpp"

#include <functional>

#include "network/endpoint.hpp"
#include "node/computation.hpp"

namespace detour {

TaskCourier::TaskCourier(const TaskProgram& program, std::int64_t node, Cores& cores,
                         TaskEngine& engine, bool recorded, std::pmr::memory_resource* memory)
    : arrivals_(memory),
      site_(program.site(node)),
      program_(&program),
      cores_(&cores),
      engine_(&engine) {
    const Threads& threads = program.threads;
    if (threads.communication == 0) return;
    rank_ = (node * threads.cores()) + threads.communication_core();
    if (recorded) senders_ = std::make_unique<decltype(senders_)::element_type>();
}

Picoseconds TaskCourier::work(Picoseconds start, Picoseconds amount, Activity activity) {
    if (rank_ == nobody) return within_limit(later(start, amount));
    work_done_ = later(work_done_, amount);
    return activity == Activity::compute ? compute(*cores_, rank_, start, amount)
                                         : cores_->finish(rank_, start, amount, activity);
}

auto TaskCourier::noted_work(std::int64_t other, TaskId task, Bytes size) {
    const Rank peer = rank_ + ((other - site_.node) * program_->threads.cores());
    return noting(*cores_, rank_, {peer, size, task}, std::bind_front(&TaskCourier::work, this));
}

void TaskCourier::note_sender(std::int64_t from, const Arrival& arrival, Wide order) {
    senders_->emplace(std::pair(arrival, order), from);
}

TaskEvent TaskCourier::receive() {
    const auto [event, size] = arrivals_.pop();
    const auto take_in = [&, arrival = event, cost = engine_->cost(size)](auto on_core) {
        const Picoseconds done =
            Endpoint{free_from_, receive_port_}.receive(arrival.time(), cost, on_core);
        return TaskEvent(done, arrival.task(), TaskEvent::ready);
    };
    if (!senders_) return take_in([this](auto... piece) { return work(piece...); });
    // Both are in the same order.
    return take_in(noted_work(senders_->extract(senders_->begin()).mapped(), event.task(), size));
}

void TaskCourier::send(TaskEvent end) {
    const std::vector<TaskSpec>& tasks = program_->tasks_of(site_.node);
    const auto [step, index] = lap(end.task(), std::ssize(tasks));
    for (const TaskEdge& edge : tasks[static_cast<std::size_t>(index)].letters) {
        const std::int64_t peer = program_->peer(site_, edge.route, 1);
        if (peer == nobody || step + edge.steps >= program_->steps) continue;
        const TaskId task =
            ((step + edge.steps) * std::ssize(program_->tasks_of(peer))) + edge.task;
        const auto hand_over = [&, cost = engine_->cost(edge.size)](auto on_core) {
            return Endpoint{free_from_, send_port_}.send(end.time(), cost, on_core);
        };
        const Picoseconds leaves =
            senders_ ? hand_over(noted_work(peer, task, edge.size))
                     : hand_over([this](auto... piece) { return work(piece...); });
        engine_->send(site_.node, leaves, {peer, task, edge.size, end.time()});
    }
}

}  // namespace detour
