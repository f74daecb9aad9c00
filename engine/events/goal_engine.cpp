#include "engine/events/engines.hpp"

#include <deque>
#include <unordered_map>

#include "core/huge_pages.hpp"
#include "core/prefetch.hpp"
#include "engine/events/event_queue.hpp"
#include "network/census.hpp"
#include "network/jitter.hpp"
#include "node/computation.hpp"
#include "ranks/goal_ranks.hpp"
#include "ranks/goal_stall.hpp"

namespace detour {
namespace {

using Operation = GoalRanks::Operation;

/// A schedule has no rounds, so all its messages count as one.
Crowd crowd_of(const Goal& goal, const Network& network) {
    if (!network.is_shared()) return {};
    RunCensus census(goal.ranks(), network.ranks_per_node);
    for (Rank rank = 0; rank < goal.ranks(); ++rank) {
        for (std::uint32_t index = 0; index < goal[rank].count; ++index) {
            const GoalOp op = goal[rank][index];
            if (op.kind == GoalOp::send)
                census.add(rank, op.peer, static_cast<double>(op.amount), 1);
        }
    }
    return census.crowd();
}

class GoalEngine {
  public:
    GoalEngine(const Goal& goal, const Setting& setting)
        : goal_(goal),
          setting_(setting),
          stride_(static_cast<std::size_t>(goal_.cpus + (2 * goal_.nics))),
          free_(goal_.blocks.size() * stride_, huge_pages()),
          ranks_(goal, {0, goal.ranks()}),
          jitter_(setting.network, 0, goal_.ranks(), setting.model->spec().seed) {
        require(goal_.cpus == 1 || setting.model->layout().threads == 1, "machine.threads_per_rank",
                "the schedule gives each rank several cpus of its own. Leave it at 1.");
        // Each numbered cpu is a core of its own, with the rank's detours.
        for (int cpu = 0; cpu < goal_.cpus; ++cpu) {
            cores_.emplace_back(*setting.model, 0, goal_.ranks(),
                                cpu == 0 ? setting.recorded : std::vector<Rank>(), 0, goal_.cpus);
            cores_.back().keep(setting.lags);
        }
    }

    Outcome run(Progress& progress) {
        for (std::int32_t rank = 0; rank < goal_.ranks(); ++rank) {
            stop_if_asked();
            for (Cores& cores : cores_) cores.start(rank);
            ranks_.begin(rank);
            queue_freed();
        }
        for (std::size_t events = 1; !queue_.empty(); ++events) {
            prefetch();
            handle(queue_.pop());
            queue_freed();
            if (events % 16384 != 0) continue;
            stop_if_asked();
            progress.fraction =
                1 - static_cast<double>(ranks_.unfinished()) / static_cast<double>(goal_.ops);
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

    // What the ranks ask of their engine, at the time of the present event.
    static constexpr bool overlap = true;

    [[nodiscard]] bool is_large(Bytes size) const { return setting_.network.is_large(size); }

    void compute(Operation self, const GoalOp& op) {
        if (op.amount == 0 && goal_.is_joint(self.rank, self.op)) {
            // A calc frees others as it starts, so only the cpus know when the part ends.
            const std::span cpus(&cpu(self.rank, op), static_cast<std::size_t>(goal_.cpus));
            std::ranges::fill(cpus, std::ranges::max(cpus));
            return;
        }
        cpu(self.rank, op) =
            detour::compute(cores_[op.cpu], self.rank, now_, setting_.model->stretch(op.amount));
    }

    void send(Operation self, const GoalOp& op) {
        has_large_sends_ = has_large_sends_ || is_large(op.amount);
        const bool near = setting_.network.near(self.rank, op.peer);
        const MessageCost& cost = costs_.of(op.amount, near, traffic_);
        Endpoint sender = endpoint(self.rank, op, false);
        Cores& cores = cores_[op.cpu];
        const Picoseconds leaves =
            cores.records()
                ? send_noted(sender, now_, cost, cores, self.rank, {op.peer, op.amount, self.op})
                : sender.send(now_, cost, on_core(cores, self.rank));
        const Picoseconds arrival =
            within_limit(later(leaves, cost.latency)) + (near ? 0 : jitter_.next(self.rank));
        queue_.push({arrival, order_++, self.op, self.rank, op.peer, Event::arrival, 0});
    }

    bool ends_large_send(Operation sent) {
        if (!has_large_sends_) return false;
        const GoalOp op = ranks_.member(sent.rank).shared[sent.op].with(0);
        if (!is_large(op.amount)) return false;
        large::until_matched(now_, endpoint(sent.rank, op, false));
        return true;
    }

  private:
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

    Endpoint endpoint(Rank rank, const GoalOp& op, bool receiving) {
        const int port = goal_.cpus + (2 * op.nic) + (receiving ? 1 : 0);
        return {cpu(rank, op),
                free_[(static_cast<std::size_t>(rank) * stride_) + static_cast<std::size_t>(port)]};
    }

    Picoseconds free_at(Rank rank, const GoalOp& op, bool arrival) {
        return op.kind == GoalOp::send ? endpoint(rank, op, arrival).free_from(0) : cpu(rank, op);
    }

    /// Under noise the ranks come in no order, so nearly all that an event needs is outside the
    /// cache. Each stage fetches what the next one needs to find its addresses.
    [[gnu::always_inline]] void prefetch() {
        if (const Event* event = queue_.ahead(24)) {
            const Picoseconds* const times =
                &free_[static_cast<std::size_t>(event->place) * stride_];
            prefetch_line(times);
            prefetch_line(times + stride_ - 1);
            prefetch_line(cores_.front().free_until(event->place));
            prefetch_line(&ranks_.member(event->place));
            prefetch_line(&ranks_.member(event->rank));
            if (event->kind == Event::calc) prefetch_line(&goal_[event->rank]);
        }
        if (const Event* event = queue_.ahead(16)) {
            const GoalRanks::Member& own = ranks_.member(event->place);
            prefetch_line(own.steps + (event->kind == Event::arrival ? own.receive : event->op));
            prefetch_line(&ranks_.queues(queues_used_by(*event)));
            if (event->kind == Event::calc) prefetch_line(goal_[event->rank].values + event->op);
        }
        if (const Event* event = queue_.ahead(8)) {
            const auto& [posted, unexpected] = ranks_.queues(queues_used_by(*event));
            prefetch_line(posted.front());
            prefetch_line(unexpected.front());
        }
    }

    /// A guess. If it uses none, it is rank 0's: to fetch those again costs less than a branch.
    Rank queues_used_by(const Event& event) {
        const GoalRanks::Member& own = ranks_.member(event.place);
        const bool matches = (event.kind == Event::recv) | (event.kind == Event::arrival);
        const bool misses_first = own.holds_receive == (event.kind == Event::recv);
        return Rank{event.place} * (matches & ((own.queued > 0) | misses_first));
    }

    [[gnu::always_inline]] void queue_freed() {
        ranks_.take_freed([this](const Operation& each) {
            const GoalOp op = ranks_.member(each.rank).shared[each.op].with(0);
            queue_.push({free_at(each.rank, op, false), order_++, each.op, each.rank, each.rank,
                         static_cast<Event::Kind>(op.kind), 0});
        });
    }

    [[gnu::always_inline]] void handle(const Event& event) {
        const bool arrival = event.kind == Event::arrival;
        const GoalOp op = arrival ? ranks_.member(event.rank).shared[event.op].with(event.place)
                                  : ranks_[{event.rank, event.op}];
        if (op.kind != GoalOp::recv) {
            const Picoseconds free = free_at(event.place, op, arrival);
            if (free > event.time || event.tries == in_line) return try_later(event, op, free);
        }
        execute(event, op);
    }

    /// For an event whose CPU or port is not `free` yet, or that stands for a line.
    [[gnu::noinline]] void try_later(const Event& event, const GoalOp& op, Picoseconds free) {
        const Rank rank = event.place;
        const bool arrival = event.kind == Event::arrival;
        if (event.tries == 0) {
            queue_.push(event.again(free, 1));
            return;
        }
        Line& line =
            lines_[(((((rank * 4) + event.kind) * goal_.cpus) + op.cpu) * goal_.nics) + op.nic];
        if (event.tries < in_line) {
            line.waiting.push(event.again(0, in_line));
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
        first.time = std::max(free_at(rank, op, arrival), event.time);
        queue_.push(first);
    }

    [[gnu::always_inline]] void execute(const Event& event, const GoalOp& op) {
        now_ = event.time;
        if (event.kind != Event::arrival) return ranks_.start({event.rank, event.op}, op, *this);
        Endpoint receiver = endpoint(op.peer, op, true);
        const MessageCost& cost =
            costs_.of(op.amount, setting_.network.near(event.rank, op.peer), traffic_);
        Cores& cores = cores_[op.cpu];
        receiver.cpu = cores.records() ? receive_noted(receiver, now_, cost, cores, op.peer,
                                                       {event.rank, op.amount, event.op})
                                       : receiver.receive(now_, cost, on_core(cores, op.peer));
        const Envelope envelope{goal_.part_of(event.rank, event.op), event.rank, op.tag};
        ranks_.arrive(op.peer, {event.rank, event.op}, envelope, *this);
    }

    void require_all_done() {
        GoalStall stall(goal_, setting_.network.S);
        for (Rank rank = 0; rank < goal_.ranks(); ++rank) {
            const auto& [posted, unexpected] = ranks_.queues(rank);
            const GoalRanks::Member& own = ranks_.member(rank);
            if (own.holds_receive) stall.add_unmatched(rank, own.receive);
            for (const std::uint32_t op : posted.all()) stall.add_unmatched(rank, op);
            for (const Operation sent : unexpected.all()) stall.add_unmatched(sent.rank, sent.op);
        }
        stall.require_none();
    }

    const Goal& goal_;
    const Setting& setting_;
    std::size_t stride_;
    std::pmr::vector<Picoseconds>
        free_;  ///< For each rank: its cpus, and then each nic's two ports.
    GoalRanks ranks_;
    std::deque<Cores> cores_;
    Jitter jitter_;
    EventQueue queue_;
    std::unordered_map<std::int64_t, Line> lines_;
    std::int64_t order_ = 0;
    Picoseconds now_ = 0;
    bool has_large_sends_ = false;  ///< Until then, a match need not look at its sender.
    CostCache costs_{setting_.network};
    Traffic traffic_{crowd_of(goal_, setting_.network)};
};

}  // namespace

Outcome run_goal(const Goal& goal, const Setting& setting, Progress& progress) {
    return GoalEngine(goal, setting).run(progress);
}

}  // namespace detour
