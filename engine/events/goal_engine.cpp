#include "engine/events/goal_engine.hpp"

#include <deque>
#include <unordered_map>

#include "engine/events/event_queue.hpp"
#include "engine/events/goal_stall.hpp"
#include "network/wire.hpp"

namespace detour {
namespace {

class GoalEngine {
  public:
    GoalEngine(const Goal& goal, const Setting& setting)
        : goal_(goal),
          setting_(setting),
          stride_(static_cast<std::size_t>(goal_.cpus + (2 * goal_.nics))),
          free_(goal_.blocks.size() * stride_),
          needs_(goal_.ops + 1),
          matchers_(goal_.blocks.size()),
          jitter_(setting.network, goal_.ranks(), setting.model->spec().seed) {
        // Each numbered cpu is a core of its own, with the rank's detours.
        for (int cpu = 0; cpu < goal_.cpus; ++cpu) {
            cores_.emplace_back(*setting.model, 0, goal_.ranks(),
                                cpu == 0 ? setting.recorded : std::vector<Rank>());
        }
    }

    Outcome run(Progress& progress) {
        for (std::int32_t rank = 0; rank < goal_.ranks(); ++rank) {
            stop_if_asked();
            for (Cores& cores : cores_) cores.start(rank);
            const GoalBlock& block = goal_[rank];
            block.count_needs(std::span(needs_).subspan(block.first, block.count));
            for (std::uint32_t op = 0; op < block.count; ++op) {
                if (needs_[block.first + op] == 0) freed_.push_back({rank, op});
            }
            queue_freed();
        }
        for (std::size_t events = 1; !queue_.empty(); ++events) {
            prefetch();
            handle(queue_.pop());
            queue_freed();
            if (events % 16384 != 0) continue;
            stop_if_asked();
            progress.fraction = static_cast<double>(completed_) / static_cast<double>(goal_.ops);
        }
        require_all_done();
        Outcome outcome;
        for (Rank rank = 0; rank < goal_.ranks(); ++rank) {
            const Picoseconds* cpus = &free_[static_cast<std::size_t>(rank) * stride_];
            outcome.finish_times.push_back(*std::max_element(cpus, cpus + goal_.cpus));
            outcome.stolen.push_back(cores_.front().stolen(rank, outcome.finish_times.back()));
        }
        outcome.take_records(cores_.front());
        return outcome;
    }

  private:
    struct Sent {
        std::int32_t rank;
        std::uint32_t op;
    };

    /// One cache line.
    struct alignas(64) AlignedMatcher : Matcher<std::uint32_t, Sent> {};

    /// Events that have waited twice for one CPU and port. Only the first is in the queue, since
    /// putting each back whenever another goes would take quadratic time.
    struct Line {
        std::priority_queue<Event, std::vector<Event>, std::greater<>> waiting;
        std::int64_t queued = -1;  ///< The order of the one that stands for the line.
    };

    static constexpr std::uint8_t in_line = 2;

    Picoseconds& cpu(Rank rank, const GoalOp& op) {
        return free_[(static_cast<std::size_t>(rank) * stride_) + op.cpu];
    }

    Picoseconds& port(Rank rank, const GoalOp& op, bool receiving) {
        const int index = goal_.cpus + (2 * op.nic) + (receiving ? 1 : 0);
        return free_[(static_cast<std::size_t>(rank) * stride_) + static_cast<std::size_t>(index)];
    }

    Picoseconds free_at(Rank rank, const GoalOp& op, bool arrival) {
        const Picoseconds time = cpu(rank, op);
        return op.kind == GoalOp::send ? std::max(time, port(rank, op, arrival)) : time;
    }

    /// Each stage fetches what the next one needs to find its addresses. GCC drops the call of a
    /// function that only prefetches, so it must be inlined.
    [[gnu::always_inline]] void prefetch() {
        if (const Event* event = queue_.ahead(16)) __builtin_prefetch(&goal_[event->rank]);
        if (const Event* event = queue_.ahead(12)) {
            __builtin_prefetch(goal_[event->rank].values + event->op);
            if (!event->arrival) __builtin_prefetch(&needs_[goal_[event->rank].first + event->op]);
        }
        if (const Event* event = queue_.ahead(8)) {
            const Rank rank = place_of(*event);
            __builtin_prefetch(&matchers_[static_cast<std::size_t>(rank)]);
            __builtin_prefetch(&free_[static_cast<std::size_t>(rank) * stride_]);
            __builtin_prefetch(cores_.front().free_until(rank));
            __builtin_prefetch(&goal_[rank]);
        }
        if (const Event* event = queue_.ahead(4)) {
            const Rank rank = place_of(*event);
            const auto& [posted, unexpected] = matchers_[static_cast<std::size_t>(rank)];
            __builtin_prefetch(posted.front());
            __builtin_prefetch(unexpected.front());
            // A guess: a receive mostly stands where its send does in the sender's block.
            const std::uint32_t near = std::min(event->op + 1, goal_[rank].count);
            __builtin_prefetch(goal_[rank].values + near);
            __builtin_prefetch(&needs_[goal_[rank].first + near]);
        }
    }

    [[nodiscard]] Rank place_of(const Event& event) const {
        return event.arrival ? goal_[event.rank].values[event.op] : event.rank;
    }

    void release(Sent done, std::uint32_t flag) {
        if (flag == 0) ++completed_;
        const GoalBlock& block = goal_[done.rank];
        for (const std::uint32_t edge : block.edges_from(done.op)) {
            const std::uint32_t op = edge & ~GoalBlock::on_start;
            if ((edge & GoalBlock::on_start) == flag && --needs_[block.first + op] == 0)
                freed_.push_back({done.rank, op});
        }
    }

    void queue_freed() {
        const auto key = [this](Sent each) {
            return std::pair(each.rank, goal_[each.rank][each.op].kind);
        };
        if (freed_.size() > 1 && !std::ranges::is_sorted(freed_, {}, key))
            std::ranges::stable_sort(freed_, {}, key);
        for (const auto [rank, op] : freed_) {
            queue_.push({free_at(rank, goal_[rank][op], false), order_++, op, rank, false, 0});
        }
        freed_.clear();
    }

    void handle(Event event) {
        const GoalOp op = goal_[event.rank][event.op];
        if (op.kind == GoalOp::recv) return post(event, op);
        const Rank rank = place_of(event);
        const Picoseconds free = free_at(rank, op, event.arrival);
        if (free <= event.time && event.tries < in_line) return execute(event, op);
        if (event.tries == 0) {
            queue_.push({free, event.order, event.op, event.rank, event.arrival, 1});
            return;
        }
        const std::int64_t kind = event.arrival ? 1 : op.kind;
        Line& line = lines_[(((((rank * 3) + kind) * goal_.cpus) + op.cpu) * goal_.nics) + op.nic];
        if (event.tries < in_line) {
            line.waiting.push({0, event.order, event.op, event.rank, event.arrival, in_line});
            if (line.waiting.top().order == line.queued) return;
        } else if (event.order != line.queued) {
            return;
        } else if (free <= event.time) {
            line.waiting.pop();
            execute(event, op);
        }
        line.queued = line.waiting.empty() ? -1 : line.waiting.top().order;
        if (line.waiting.empty()) return;
        Event first = line.waiting.top();
        first.time = std::max(free_at(rank, op, event.arrival), event.time);
        queue_.push(first);
    }

    void execute(const Event& event, const GoalOp& op) {
        const Sent self{event.rank, event.op};
        Cores& cores = cores_[op.cpu];
        if (event.arrival) {
            pay_arrival(cores, op.peer, cost_of(op), event.time, cpu(op.peer, op),
                        port(op.peer, op, true));
            auto& matcher = matchers_[static_cast<std::size_t>(op.peer)];
            if (const auto receive = matcher.arrive({0, event.rank, op.tag}, self))
                match({op.peer, *receive}, self, event.time);
            return;
        }
        release(self, GoalBlock::on_start);
        if (op.kind == GoalOp::calc) {
            cpu(event.rank, op) =
                cores.finish(event.rank, event.time, setting_.model->stretch(op.amount));
        } else {
            const Picoseconds arrival = pay_send(cores, event.rank, cost_of(op), event.time,
                                                 cpu(event.rank, op), port(event.rank, op, false));
            queue_.push(
                {arrival + jitter_.next(event.rank), order_++, event.op, event.rank, true, 0});
            if (op.amount > setting_.network.S) return;
        }
        release(self, 0);
    }

    const MessageCost& cost_of(const GoalOp& op) {
        if (op.amount != last_size_) last_cost_ = setting_.network.cost(last_size_ = op.amount);
        return last_cost_;
    }

    void post(const Event& event, const GoalOp& op) {
        const Sent self{event.rank, event.op};
        release(self, GoalBlock::on_start);
        auto& matcher = matchers_[static_cast<std::size_t>(event.rank)];
        if (const auto message = matcher.post({0, op.peer, op.tag}, event.op))
            match(self, *message, event.time);
    }

    void match(Sent receive, Sent message, Picoseconds time) {
        const GoalOp send = goal_[message.rank][message.op];
        if (send.amount > setting_.network.S) {
            for (Picoseconds* free : {&cpu(message.rank, send), &port(message.rank, send, false)})
                *free = std::max(*free, time);
            release(message, 0);
        }
        release(receive, 0);
    }

    void require_all_done() const {
        GoalStall stall(goal_, setting_.network.S);
        for (Rank rank = 0; rank < goal_.ranks(); ++rank) {
            const auto& [posted, unexpected] = matchers_[static_cast<std::size_t>(rank)];
            for (const std::uint32_t op : posted.all()) stall.add_unmatched(rank, op);
            for (const Sent sent : unexpected.all()) stall.add_unmatched(sent.rank, sent.op);
        }
        stall.require_none();
    }

    const Goal& goal_;
    const Setting& setting_;
    std::size_t stride_;
    std::vector<Picoseconds> free_;     ///< For each rank: its cpus, and then each nic's two ports.
    std::vector<std::uint32_t> needs_;  ///< For each operation: those that it still waits for.
    std::vector<AlignedMatcher> matchers_;
    std::deque<Cores> cores_;
    Jitter jitter_;
    EventQueue queue_;
    std::unordered_map<std::int64_t, Line> lines_;
    std::vector<Sent> freed_;
    std::int64_t order_ = 0;
    std::size_t completed_ = 0;
    Bytes last_size_ = -1;
    MessageCost last_cost_{};
};

}  // namespace

Outcome run_goal(const Goal& goal, const Setting& setting, Progress& progress) {
    return GoalEngine(goal, setting).run(progress);
}

}  // namespace detour
