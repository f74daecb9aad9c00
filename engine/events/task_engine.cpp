#include "engine/events/engines.hpp"

#include <algorithm>
#include <array>

#include "core/huge_pages.hpp"
#include "engine/events/task_failures.hpp"
#include "engine/events/tournament.hpp"
#include "network/jitter.hpp"

namespace detour {
namespace {

/// A graph's letters have a few sizes, which come in turn.
class LetterCosts {
  public:
    explicit LetterCosts(const Network& network) : costs_(network) {}

    const MessageCost& of(Bytes size) {
        Known& known = known_[static_cast<std::size_t>(size) % known_.size()];
        if (known.size != size) known = {size, costs_.of(size, false, {})};
        return known.cost;
    }

  private:
    struct Known {
        Bytes size = -1;
        MessageCost cost;
    };

    CostCache costs_;
    std::array<Known, 31> known_;  ///< A prime spreads round sizes.
};

/// The least time from the start of one of the program's sends to the arrival of its letter.
Picoseconds lookahead_of(const TaskProgram& program, const Network& network) {
    Picoseconds least = never;
    if (program.nodes == 1) return least;
    LetterCosts costs(network);
    for (const std::vector<TaskSpec>& tasks : program.tasks) {
        for (const TaskSpec& task : tasks) {
            for (const TaskEdge& edge : task.letters) {
                const MessageCost& cost = costs.of(edge.size);
                least = std::min(least, later(cost.overhead, cost.latency));
            }
        }
    }
    return least;
}

/// A letter on its way.
struct Mail {
    Letter letter;
    std::int64_t from;
    Picoseconds arrival;
};

/// The nodes of one shard.
class TaskShard final : public TaskEngine {
  public:
    TaskShard(const TaskProgram& program, const Shard& shard, Picoseconds lookahead)
        : program_(program),
          shard_(shard),
          lookahead_(lookahead),
          first_(shard.ranks.begin / program.threads.cores()),
          count_(shard.ranks.end / program.threads.cores() - first_),
          costs_(shard.setting.network),
          jitter_(shard.setting.network, first_, count_, shard.setting.model->spec().seed),
          due_(static_cast<std::size_t>(count_)),
          step_ends_(static_cast<std::size_t>(program.steps)) {
        const Rank cores = program.threads.cores();
        nodes_.reserve(static_cast<std::size_t>(count_));
        for (std::int64_t node = first_; node < first_ + count_; ++node) {
            stop_if_asked();
            bool recorded = false;
            shard.cores.for_each_recorded(node * cores, (node + 1) * cores,
                                          [&](Rank /*rank*/) { recorded = true; });
            due_.lower(nodes_.size(), 0);
            nodes_.emplace_back(program, node, shard.cores, *this, recorded, &queues_);
            if (!nodes_.back().done()) steps_in_all_ += static_cast<double>(program.steps);
        }
    }

    Outcome run() {
        if (lookahead_ == 0) {
            take_turns();
        } else if (!run_in_rounds()) {
            return {};
        }
        if (!all_done(program_, nodes_, shard_.post)) return {};
        Outcome outcome;
        outcome.iteration_ends = std::move(step_ends_);
        for (const TaskRuntime& runtime : nodes_) {
            for (std::int32_t core = 0; core < program_.threads.cores(); ++core)
                outcome.finish_times.push_back(runtime.finish_time());
            outcome.tallies.push_back(runtime.tally());
        }
        return with_stolen_times(std::move(outcome), shard_);
    }

    [[nodiscard]] MessageCost cost(Bytes size) const override { return costs_.of(size); }

    void send(std::int64_t from, Picoseconds time, const Letter& letter) override {
        const Picoseconds arrival =
            within_limit(later(later(time, costs_.of(letter.size).latency), jitter_.next(from)));
        if (lookahead_ == 0) {
            nodes_[place(letter.node)].deliver(from, arrival, letter);
            return due_.lower(place(letter.node), arrival);
        }
        mail_due_ = std::min(mail_due_, later(arrival, program_.restraint(letter.node).notice));
        // In a bag, a letter can wait for its receiver to be fetched.
        if (fits_cache() && place(letter.node) < nodes_.size())
            return deliver(letter, from, arrival);
        Post& post = shard_.post;
        put(post.to(post.cut().owner(letter.node * program_.threads.cores())),
            Mail{letter, from, arrival});
    }

    void end_step(std::int64_t step, Picoseconds time) override {
        Picoseconds& end = step_ends_[static_cast<std::size_t>(step)];
        end = std::max(end, time);
        if (shard_.post.here() != 0) return;
        shard_.progress.fraction.store(static_cast<double>(steps_ended_++) / steps_in_all_,
                                       std::memory_order_relaxed);
    }

  private:
    [[nodiscard]] std::size_t place(std::int64_t node) const {
        return static_cast<std::size_t>(node - first_);
    }

    [[nodiscard]] bool fits_cache() const { return count_ <= 64; }

    /// Where a letter can arrive in the moment in which it is sent, the order of the nodes matters:
    /// they go by the times of their events, and then by their numbers.
    void take_turns() {
        while (due_.time() < never) {
            const std::size_t node = due_.winner();
            if (!fits_cache()) {
                for (std::size_t stage = 0; stage < TaskRuntime::prefetch_stages; ++stage)
                    nodes_[node].prefetch(stage, never);
            }
            nodes_[node].advance();
            due_.set(node, nodes_[node].next_event());
        }
    }

    /// In each round the shards agree on the earliest moment at which any node can start a send,
    /// and so have all letters that arrive within the lookahead from then. Only the nodes that may
    /// send in that time run. The others fall behind, and later play many events while they are in
    /// the cache. Returns false if another shard has failed.
    bool run_in_rounds() {
        Post& post = shard_.post;
        for (Picoseconds start = 0; start != never;) {
            mail_due_ = never;
            try {
                run_until(later(start, lookahead_));
            } catch (const Error&) {
                if (is_first_to_fail(post)) throw;
                return false;
            }
            start = post.exchange(std::min(due_.time(), mail_due_));
            if (tells_of_failure(start)) return false;
            for (int shard = 0; shard < post.shards(); ++shard) deliver(post.from(shard));
        }
        return true;
    }

    void run_until(Picoseconds horizon) {
        const std::span<const std::size_t> due = due_.before(horizon);
        for (std::size_t i = 0; i < due.size(); ++i) {
            for (std::size_t stage = 0; !fits_cache() && stage < TaskRuntime::prefetch_stages;
                 ++stage) {
                const std::size_t ahead = i + TaskRuntime::prefetch_stages - stage;
                if (ahead < due.size()) nodes_[due[ahead]].prefetch(stage, horizon);
            }
            TaskRuntime& runtime = nodes_[due[i]];
            runtime.send_until(horizon);
            due_.set(due[i], runtime.next_send());
        }
    }

    void deliver(const Bag& bag) {
        for (std::size_t stage = 0; !fits_cache() && stage < 2; ++stage) {
            for (std::size_t at = 0; at < bag.size();)
                nodes_[place(take<Mail>(bag, at).letter.node)].prefetch_delivery(stage);
        }
        for (std::size_t at = 0; at < bag.size();) {
            const auto [letter, from, arrival] = take<Mail>(bag, at);
            deliver(letter, from, arrival);
        }
    }

    void deliver(const Letter& letter, std::int64_t from, Picoseconds arrival) {
        TaskRuntime& runtime = nodes_[place(letter.node)];
        runtime.deliver(from, arrival, letter, sort_key(letter.written, from));
        due_.lower(place(letter.node), runtime.send_after(arrival));
    }

    const TaskProgram& program_;
    const Shard& shard_;
    Picoseconds lookahead_;
    std::int64_t first_;
    std::int64_t count_;
    mutable LetterCosts costs_;
    Jitter jitter_;
    std::pmr::monotonic_buffer_resource pages_{huge_pages()};
    /// Packs all nodes' small queues into a few pages.
    std::pmr::unsynchronized_pool_resource queues_{
        {.max_blocks_per_chunk = 256, .largest_required_pool_block = 1 << 18}, &pages_};
    std::pmr::vector<TaskRuntime> nodes_{&pages_};
    Tournament due_;                ///< When each node must run next.
    Picoseconds mail_due_ = never;  ///< The same for the receivers of this round's letters.
    std::vector<Picoseconds> step_ends_;
    std::int64_t steps_ended_ = 0;
    double steps_in_all_ = 0;
};

}  // namespace

Job job_of(const TaskProgram& program, const Network& network) {
    // The shards meet in every round, and with less a round has too little work to pay for that.
    const Rank least = std::max<Rank>(4096, Rank{64} * program.threads.cores());
    const Picoseconds lookahead = lookahead_of(program, network);
    return {.ranks = program.nodes * program.threads.cores(),
            .least = least,
            .whole = lookahead > 0 ? ""
                                   : "its messages can arrive in the moment in which they are "
                                     "sent, with L and o both 0",
            .run = [&program, lookahead](const Shard& shard) {
                return TaskShard(program, shard, lookahead).run();
            }};
}

}  // namespace detour
