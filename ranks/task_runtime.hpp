#pragma once

#include <unordered_map>
#include <vector>

#include "ranks/delayed_tasks.hpp"
#include "ranks/task_courier.hpp"
#include "ranks/task_tally.hpp"

namespace detour {

/// The task runtime of one node. A task enters the window in program order, is analysed, waits for
/// its inputs, and then runs to its end on one core. Of the ready tasks the earliest goes first.
class alignas(cache_line) TaskRuntime {
  public:
    /// `cores` holds this node's, which it starts. Its queues lie in `memory`.
    TaskRuntime(const TaskProgram& program, std::int64_t node, Cores& cores, TaskEngine& engine,
                bool recorded,
                std::pmr::memory_resource* memory = std::pmr::get_default_resource());

    /// `never` if it is done, or waits for a letter that has not been announced.
    [[nodiscard]] Picoseconds next_event() const { return next_event_; }

    /// Plays all that happens at `next_event()`.
    void advance();

    /// A letter from a node arrives at `time`, which is not before the last `advance`. Letters that
    /// differ only in their senders are taken by their `order`, and then as they are delivered.
    void deliver(std::int64_t from, Picoseconds time, const Letter& letter, Wide order = 0) {
        courier_.deliver(from, time, letter, order);
        next_event_ = std::min(next_event_, time);
    }

    /// In place of `advance`, once it has all letters that arrive before `horizon`: sends for all
    /// tasks that end before then. It plays no more than that takes.
    void send_until(Picoseconds horizon);

    /// Unless a letter comes, it starts no send before this. `never` only if `next_event()` is.
    [[nodiscard]] Picoseconds next_send() const {
        const Picoseconds first = std::max(first_of(watched_).time(), courier_.sends_from());
        return std::min(first, send_after(next_event_));
    }

    /// To when a letter that arrives at `time` brings `next_send()` forward, if at all.
    [[nodiscard]] Picoseconds send_after(Picoseconds time) const {
        if (std::ssize(watched_) == restraint_.full) return never;
        return std::max(later(time, restraint_.notice), courier_.sends_from());
    }

    /// Fetches into the cache what `send_until` needs. Each stage finds its addresses in what the
    /// one before has fetched.
    static constexpr std::size_t prefetch_stages = 4;
    void prefetch(std::size_t stage, Picoseconds horizon) const;

    /// The same for `deliver`, in two stages.
    [[gnu::always_inline]] void prefetch_delivery(std::size_t stage) const {
        if (stage > 0) return courier_.prefetch_arrivals();
        prefetch_line(this);
        prefetch_line(&courier_);
    }

    [[nodiscard]] bool done() const { return oldest_ == total_; }

    /// When its last task and its last send ended.
    [[nodiscard]] Picoseconds finish_time() const { return std::max(now_, courier_.free_from()); }
    [[nodiscard]] TaskTally tally() const;

    [[nodiscard]] TaskId oldest() const { return oldest_; }
    [[nodiscard]] TaskId next() const { return next_; }
    [[nodiscard]] bool ended(TaskId task) const {
        return task < oldest_ || (task <= newest_ended_ && slots_[place(task)].needs < 0);
    }

  private:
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
            return sort_key(since, lane) < sort_key(other.since, other.lane);
        }
    };

    /// Ready tasks, and the lanes that take them, longest idle first. A lane is an application
    /// core, the main thread or the accelerator.
    struct alignas(cache_line) Pool {
        explicit Pool(std::pmr::memory_resource* memory) : ready(memory), idle(memory) {}

        Heap<TaskId> ready;
        Heap<Idle> idle;
        bool stirred = false;  ///< Whether it may be able to start a task.
        Pool* next_stirred = nullptr;
    };

    /// When to ask again about an idle core that has a detour.
    struct Away {
        Picoseconds back;
        Idle idle;

        bool operator<(const Away& other) const { return back < other.back; }
    };

    /// After the pools of the accelerator and the main thread. Under dynamic mapping it is the
    /// last.
    static constexpr std::size_t first_core_pool = 2;

    static TaskEvent first_of(const Heap<TaskEvent>& events) {
        return events.empty() ? TaskEvent(never, 0, TaskEvent::start) : events.top();
    }

    [[nodiscard]] bool in_window(TaskId task) const { return task < next_; }
    [[nodiscard]] std::size_t place(TaskId task) const {
        return static_cast<std::size_t>(task) & (slots_.size() - 1);
    }
    [[nodiscard]] const TaskSpec& spec(TaskId task) const {
        return (*tasks_)[static_cast<std::size_t>(slots_[place(task)].index)];
    }
    [[nodiscard]] std::size_t pool_of(std::int32_t lane) const {
        const Threads& threads = program_->threads;
        if (lane >= threads.application) return lane == threads.cores() ? 0 : 1;
        return first_core_pool + static_cast<std::size_t>(program_->balanced ? 0 : lane);
    }
    [[nodiscard]] Rank rank_of(std::int32_t core) const { return first_rank_ + core; }

    /// The tasks that send before this are all running already.
    [[nodiscard]] Picoseconds foreseen() const { return later(next_event_, restraint_.notice); }

    void run_courier(Picoseconds until);
    void catch_up(Picoseconds until);
    void play_until(Picoseconds until);
    [[gnu::always_inline]] inline void prefetch_cores(std::size_t stage) const;
    /// Those that a task's end will change.
    [[gnu::always_inline]] inline void prefetch_slots(TaskId task) const;

    void handle(TaskEvent event);
    void start_tasks();
    void stir(Pool& pool);
    void call_back();
    void fill_window();
    [[nodiscard]] std::int32_t lacking(const TaskSpec& task) const;
    Picoseconds analyse();
    void take_input(TaskId task, Picoseconds time);
    void make_ready(TaskId task);
    void run(TaskId task, std::int32_t lane);
    void expect_end(const TaskSpec& task, TaskEvent event);
    void end(TaskId task);
    void count_work(std::int32_t core, Picoseconds work);
    Picoseconds work_on(std::int32_t core, Picoseconds start, Picoseconds work);

    // What letters need comes first, and what is seldom needed last.
    Picoseconds next_event_ = 0;
    Restraint restraint_;
    /// The ends that the courier has yet to see: of the tasks that send, or without notice of all.
    Heap<TaskEvent> watched_;
    bool courier_leads_;  ///< Whether it may work ahead of the cores.
    bool recorded_;
    std::int32_t next_index_ = 0;
    Picoseconds now_ = 0;
    TaskCourier courier_;
    std::pmr::vector<TaskEvent> handed_;  ///< The inputs and the ends that it has dealt with ahead.
    Heap<TaskEvent> events_;              ///< All that are not watched.
    const TaskProgram* program_;
    const std::vector<TaskSpec>* tasks_;
    Cores* cores_;
    TaskEngine* engine_;
    Rank first_rank_;
    TaskId total_;
    TaskId oldest_ = 0;  ///< The first that has not ended.
    TaskId newest_ended_ = -1;
    TaskId next_ = 0;  ///< The first outside the window.
    std::int64_t next_step_ = 0;
    std::int64_t steps_ended_ = 0;
    std::pmr::vector<Slot> slots_;
    std::pmr::vector<Pool> pools_;
    Pool* first_stirred_ = nullptr;
    DelayedTasks* delayed_ = nullptr;  ///< Only while the cores catch up with the courier.
    Heap<Away> away_;  ///< Under dynamic mapping, the idle cores that cannot take a task.
    std::pmr::vector<Picoseconds> utility_free_;
    TaskTally tally_;                         ///< Without the courier's work.
    std::unordered_map<TaskId, Slot> early_;  ///< The inputs that came before their task.
};

}  // namespace detour
