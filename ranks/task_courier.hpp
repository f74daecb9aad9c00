#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "motifs/tasks/task_graph.hpp"
#include "network/message_cost.hpp"
#include "node/cores.hpp"
#include "ranks/task_event.hpp"
#include "ranks/task_heap.hpp"

namespace detour {

/// One input of a task on another node.
struct Letter {
    std::int64_t node = 0;
    TaskId task = 0;
    Bytes size = 0;
    Picoseconds written = 0;  ///< When the task that makes the input ended.
};

/// What an engine does for the runtimes of its nodes.
class TaskEngine {
  public:
    virtual ~TaskEngine() = default;

    /// Its latency is the engine's own business.
    [[nodiscard]] virtual MessageCost cost(Bytes size) const = 0;

    /// The first byte leaves the node `from` at `time`, which may lie ahead.
    virtual void send(std::int64_t from, Picoseconds time, const Letter& letter) = 0;

    /// All the node's tasks up to that step's last have ended.
    virtual void end_step(std::int64_t step, Picoseconds time) = 0;
};

/// A node's communication thread and its ports. It must be given its work in the order of time.
class TaskCourier {
  public:
    struct Arrival {
        TaskEvent event;
        Bytes size;

        bool operator<(const Arrival& other) const {
            return std::tie(event, size) < std::tie(other.event, other.size);
        }
    };

    TaskCourier(const TaskProgram& program, std::int64_t node, Cores& cores, TaskEngine& engine,
                bool recorded, std::pmr::memory_resource* memory);

    /// Letters that differ only in their senders are taken by their `order`, and then as they come.
    void deliver(std::int64_t from, Picoseconds time, const Letter& letter, Wide order) {
        const Arrival arrival{{time, letter.task, TaskEvent::ready}, letter.size};
        if (senders_) note_sender(from, arrival, order);
        arrivals_.push(arrival);
    }

    [[nodiscard]] Picoseconds next_arrival() const {
        return arrivals_.empty() ? never : arrivals_.top().event.time();
    }

    [[nodiscard]] std::span<const Arrival> first_arrivals(std::size_t most) const {
        return arrivals_.front(most);
    }

    /// Takes that letter in, and tells when its task has the input.
    TaskEvent receive();

    /// Sends the outputs that other nodes need of a task that ends.
    void send(TaskEvent end);

    /// Hands a task to the accelerator once the thread is free, and tells when it starts there.
    Picoseconds launch(Picoseconds time) {
        return free_from_ = work(std::max(time, free_from_), program_->launch, Activity::compute);
    }

    /// When the thread has done its work so far.
    [[nodiscard]] Picoseconds free_from() const { return free_from_; }

    /// No send starts before this. The embedded engine's lookahead relies on that, and so on the
    /// costs of tasks' messages never being `queued`.
    [[nodiscard]] Picoseconds sends_from() const { return std::max(free_from_, send_port_); }

    [[nodiscard]] Picoseconds work_done() const { return work_done_; }
    [[nodiscard]] const Site& site() const { return site_; }

    [[gnu::always_inline]] void prefetch_arrivals() const { arrivals_.prefetch(2); }
    [[gnu::always_inline]] void prefetch_core() const {
        if (rank_ != nobody) prefetch_line(cores_->free_until(rank_));
    }

  private:
    Picoseconds work(Picoseconds start, Picoseconds amount, Activity activity);

    /// The same `work`, with a note in the timeline of a letter to or from that node.
    auto noted_work(std::int64_t other, TaskId task, Bytes size);
    void note_sender(std::int64_t from, const Arrival& arrival, Wide order);

    Heap<Arrival> arrivals_;
    /// Only if its core is in a timeline.
    std::unique_ptr<std::multimap<std::pair<Arrival, Wide>, std::int64_t>> senders_;
    Picoseconds free_from_ = 0;
    Picoseconds send_port_ = 0;
    Picoseconds receive_port_ = 0;
    Picoseconds work_done_ = 0;
    Rank rank_ = nobody;  ///< Of its core, if it has one.
    Site site_;
    const TaskProgram* program_;
    Cores* cores_;
    TaskEngine* engine_;
};

}  // namespace detour
