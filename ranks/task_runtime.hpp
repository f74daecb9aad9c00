#pragma once

#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "motifs/tasks/task_graph.hpp"
#include "network/endpoint.hpp"
#include "node/cores.hpp"
#include "ranks/task_heap.hpp"
#include "ranks/task_tally.hpp"

namespace detour {

/// A task's place in its node's program order, counted through all steps.
using TaskId = std::int64_t;
constexpr TaskId most_tasks_a_node = TaskId{1} << 43;

/// One input of a task on another node.
struct Letter {
    std::int64_t node = 0;
    TaskId task = 0;
    Bytes size = 0;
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

/// The task runtime of one node. A task enters the window in program order, is analysed, waits for
/// its inputs, and then runs to its end on one core. Of the ready tasks the earliest goes first.
class alignas(64) TaskRuntime {
  public:
    /// `cores` holds this node's, which it starts.
    TaskRuntime(const TaskProgram& program, std::int64_t node, Cores& cores, TaskEngine& engine,
                bool recorded);

    /// `never` if it is done, or waits for a letter that has not been announced.
    [[nodiscard]] Picoseconds next_event() const { return next_event_; }

    /// Unless a letter comes, it starts no send before this. Until then it can be left behind.
    [[nodiscard]] Picoseconds next_send() const {
        const Picoseconds ends = std::min(first_of(sending_).time(), later(next_event_, notice_));
        return std::max({ends, communication_free_, send_port_});
    }

    /// Plays all that happens at `next_event()`.
    void advance();

    /// A letter from a node arrives at `time`, which is not before the last `advance`. Letters that
    /// differ only in their senders are taken by their `order`, and then as they are delivered.
    void deliver(std::int64_t from, Picoseconds time, const Letter& letter, Wide order = 0) {
        if (notes_) note_sender(from, time, letter, order);
        arrivals_.push({time, letter.task, letter.size});
        next_event_ = std::min(next_event_, time);
    }

    /// Fetches into the cache what the next events need. Each stage finds its addresses in what the
    /// one before has fetched.
    static constexpr std::size_t prefetch_stages = 3;
    void prefetch(std::size_t stage) const;

    /// The same for `deliver`, after `__builtin_prefetch` of the runtime itself.
    [[gnu::always_inline]] void prefetch_arrivals() const {
        __builtin_prefetch(arrivals_.items().data());
    }

    [[nodiscard]] bool done() const { return oldest_ == total_; }

    /// When its last task and its last send ended.
    [[nodiscard]] Picoseconds finish_time() const { return std::max(now_, communication_free_); }
    [[nodiscard]] const TaskTally& tally() const { return tally_; }

    [[nodiscard]] TaskId oldest() const { return oldest_; }
    [[nodiscard]] TaskId next() const { return next_; }
    [[nodiscard]] bool in_window(TaskId task) const { return task < next_; }
    [[nodiscard]] bool ended(TaskId task) const {
        return task < oldest_ || (task < next_ && slots_[place(task)].needs < 0);
    }

  private:
    /// One number, so that events compare in one step: by time, then by task.
    class Event {
      public:
        enum Kind : std::uint8_t { start, ready, end, fence };

        Event(Picoseconds time, TaskId task, Kind kind, std::int32_t lane = 0)
            : bits_((Wide{time} << 64) | (task << task_shift) | (kind << kind_shift) | lane) {}

        [[nodiscard]] Picoseconds time() const { return static_cast<Picoseconds>(bits_ >> 64); }
        [[nodiscard]] TaskId task() const { return static_cast<TaskId>(bits_) >> task_shift; }
        [[nodiscard]] Kind kind() const { return static_cast<Kind>((bits_ >> kind_shift) & 3); }
        [[nodiscard]] std::int32_t lane() const {
            return static_cast<std::int32_t>(bits_ & ((1 << kind_shift) - 1));
        }
        bool operator<(const Event& other) const { return bits_ < other.bits_; }

      private:
        static constexpr int kind_shift = 17;
        static constexpr int task_shift = 19;
        static_assert(most_tasks_a_node <= never >> task_shift);

        Wide bits_;
    };

    /// The time, the task and the size.
    using Arrival = std::tuple<Picoseconds, TaskId, Bytes>;

    struct Slot {
        Picoseconds ready = 0;   ///< When its analysis and the inputs so far are done.
        std::int32_t needs = 0;  ///< The inputs that it lacks, or -1 once it has ended.
        std::int32_t index = 0;  ///< In its step.
    };

    /// Since when a lane is idle.
    struct Idle {
        Picoseconds since;
        std::int32_t lane;

        bool operator<(const Idle& other) const {
            return ((Wide{since} << 64) | lane) < ((Wide{other.since} << 64) | other.lane);
        }
    };

    /// Ready tasks, and the lanes that take them, longest idle first. A lane is an application
    /// core, the main thread or the accelerator.
    struct Pool {
        Heap<TaskId> ready;
        Heap<Idle> idle;
    };

    /// When to ask again about an idle core that has a detour.
    struct Away {
        Picoseconds back;
        Idle idle;

        bool operator<(const Away& other) const { return back < other.back; }
    };

    static Event first_of(const Heap<Event>& events) {
        return events.empty() ? Event(never, 0, Event::start) : events.top();
    }

    [[nodiscard]] std::size_t place(TaskId task) const {
        return static_cast<std::size_t>(task) & (slots_.size() - 1);
    }
    [[nodiscard]] const TaskSpec& spec(TaskId task) const {
        return (*tasks_)[static_cast<std::size_t>(slots_[place(task)].index)];
    }
    [[nodiscard]] std::size_t pool_of(std::int32_t lane) const;
    [[nodiscard]] Rank rank_of(std::int32_t core) const {
        return (site_.node * program_->threads.cores()) + core;
    }

    void handle(Event event);
    void start_tasks();
    void call_back();
    void fill_window();
    [[nodiscard]] std::int32_t lacking(const TaskSpec& task) const;
    Picoseconds analyse();
    void take_input(TaskId task, Picoseconds time);
    void make_ready(TaskId task);
    void run(TaskId task, std::int32_t lane);
    void end(TaskId task);
    void send(const TaskEdge& edge, std::int64_t step);
    void receive(TaskId task, Bytes size);
    Picoseconds work_on(std::int32_t core, Picoseconds start, Picoseconds work,
                        Activity activity = Activity::compute);
    Picoseconds communicate(Picoseconds start, Picoseconds work, Activity activity);

    /// Sends or receives a letter with a note in the timeline, apart from the usual, faster way.
    Picoseconds handle_noted(Activity activity, const Letter& letter);
    void note_sender(std::int64_t from, Picoseconds time, const Letter& letter, Wide order);

    Picoseconds next_event_ = 0;
    Heap<Arrival> arrivals_;
    bool notes_;  ///< Whether its letters go into a timeline: that of its communication core.
    bool recorded_;
    Heap<Event> sending_;  ///< The ends of the tasks that send.
    Heap<Event> events_;   ///< All others.
    Picoseconds notice_;
    const TaskProgram* program_;
    const std::vector<TaskSpec>* tasks_;
    Site site_;
    Cores* cores_;
    TaskEngine* engine_;
    TaskId total_;
    TaskId oldest_ = 0;  ///< The first that has not ended.
    TaskId next_ = 0;    ///< The first outside the window.
    std::int32_t next_index_ = 0;
    std::int64_t next_step_ = 0;
    std::int64_t steps_ended_ = 0;
    Picoseconds now_ = 0;
    std::vector<Slot> slots_;
    std::vector<Pool> pools_;
    Heap<Away> away_;  ///< Under dynamic mapping, the idle cores that cannot take a task.
    std::vector<std::size_t> stirred_;  ///< The pools that may be able to start a task.
    std::vector<Picoseconds> utility_free_;
    Picoseconds communication_free_ = 0;
    Picoseconds send_port_ = 0;
    Picoseconds receive_port_ = 0;
    std::unordered_map<TaskId, Slot> early_;  ///< The inputs that came before their task.
    TaskTally tally_;
    std::multimap<std::pair<Arrival, Wide>, std::int64_t> senders_;  ///< Only if it notes them.
};

}  // namespace detour
