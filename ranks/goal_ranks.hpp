#pragma once

#include <algorithm>
#include <vector>

#include "core/huge_pages.hpp"
#include "motifs/goal/goal.hpp"
#include "ranks/goal_steps.hpp"

namespace detour {

/// Runs the graphs of some consecutive ranks on either engine. It counts dependencies and matches
/// messages. An `Engine` chooses when a freed operation starts, and sees to time and transport.
class GoalRanks {
  public:
    struct Operation {
        std::int32_t rank;
        std::uint32_t op;
    };

    /// Of receives, and of the sends whose messages have arrived. One cache line.
    struct alignas(64) Queues : Matcher<std::uint32_t, Operation> {};

    /// What most events need of their rank, in half a cache line. On a large machine, the number of
    /// lines that an event touches decides its cost.
    struct alignas(32) Member {
        const GoalBlock::Shared* shared = nullptr;
        const std::uint32_t* edges = nullptr;
        GoalSteps::Step* steps = nullptr;
        std::uint32_t queued = 0;  ///< In both its queues.
        /// The last one that was posted while nothing else waited. It waits here, not in a queue.
        std::uint32_t receive : 31 = 0;
        bool holds_receive : 1 = false;
    };

    GoalRanks(const Goal& goal, Ranks ranks)
        : goal_(goal),
          first_rank_(ranks.begin),
          first_op_(goal[ranks.begin].first),
          ops_(goal[ranks.end - 1].first + goal[ranks.end - 1].count - first_op_),
          steps_(ops_),
          members_(static_cast<std::size_t>(ranks.count()), huge_pages()),
          queues_(members_.size(), huge_pages()) {}

    /// Frees the operations that wait for nothing.
    void begin(std::int32_t rank) {
        const GoalBlock& block = goal_[rank];
        GoalSteps::Step* const steps = steps_.fill(block.first - first_op_, block);
        member(rank) = {block.shared, block.edges, steps};
        for (std::uint32_t op = 0; op < block.count; ++op) {
            if (steps[op].is_free()) freed_.push_back({rank, op});
        }
    }

    /// The same as the schedule's, from memory that the run has at hand.
    GoalOp operator[](Operation each) {
        const Member& own = member(each.rank);
        const GoalBlock::Shared& shared = own.shared[each.op];
        return shared.with(shared.kind == GoalOp::calc ? goal_[each.rank].values[each.op]
                                                       : own.steps[each.op].peer());
    }

    /// Hands over what was freed since the last call: by rank, and sends before recvs and calcs.
    template <class Take>
    [[gnu::always_inline]] void take_freed(Take take) {
        const auto key = [this](Operation each) {
            return std::pair(each.rank, member(each.rank).shared[each.op].kind);
        };
        if (freed_.size() > 1 && !std::ranges::is_sorted(freed_, {}, key))
            std::ranges::stable_sort(freed_, {}, key);
        for (const Operation& each : freed_) take(each);
        freed_.clear();
    }

    /// Where the engine has `overlap`, what an operation frees by starting comes before what it
    /// frees by ending. Where operations run one by one, all is freed in the order of the file.
    template <class Engine>
    [[gnu::always_inline]] void start(Operation self, const GoalOp& op, Engine& engine) {
        if constexpr (Engine::overlap) release(self, true, false);
        bool ended = true;
        if (op.kind == GoalOp::calc) {
            engine.compute(self, op);
        } else if (op.kind == GoalOp::send) {
            engine.send(self, op);
            ended = !engine.is_large(op.amount);
        } else if (Member& own = member(self.rank);
                   Engine::overlap && own.queued == 0 && !own.holds_receive) {
            own.receive = self.op;
            own.holds_receive = true;
            ended = false;
        } else {
            const auto sent = queues(self.rank).post(wanted_by(self, op), self.op);
            sent ? --own.queued : ++own.queued;
            ended = sent.has_value();
            if (sent) match(*sent, engine);
        }
        if (ended || !Engine::overlap) release(self, !Engine::overlap, ended);
    }

    /// The engine has paid for the arrival of that send's message.
    template <class Engine>
    [[gnu::always_inline]] void arrive(std::int32_t rank, Operation sent, Envelope envelope,
                                       Engine& engine) {
        Member& own = member(rank);
        Operation receive{rank, own.receive};
        if (own.holds_receive && wanted_by(receive, (*this)[receive]).takes(envelope)) {
            own.holds_receive = false;
        } else if (const auto posted = queues(rank).arrive(envelope, sent)) {
            receive.op = *posted;
            --own.queued;
        } else {
            ++own.queued;
            return;
        }
        match(sent, engine);
        release(receive, false, true);
    }

    [[nodiscard]] std::size_t unfinished() const { return ops_ - ended_; }

    Member& member(Rank rank) { return members_[static_cast<std::size_t>(rank - first_rank_)]; }

    /// Where the engine has `overlap`, they lack the receive that the member holds.
    Queues& queues(Rank rank) { return queues_[static_cast<std::size_t>(rank - first_rank_)]; }

  private:
    [[nodiscard]] Envelope wanted_by(Operation receive, const GoalOp& op) const {
        return {goal_.part_of(receive.rank, receive.op), op.peer, op.tag};
    }

    template <class Engine>
    void match(Operation sent, Engine& engine) {
        if (engine.ends_large_send(sent)) release(sent, false, true);
    }

    [[gnu::always_inline]] void release(Operation self, bool started, bool ended) {
        ended_ += ended ? 1 : 0;
        const Member& own = member(self.rank);
        const GoalBlock graph{.shared = own.shared, .edges = own.edges};
        for (const std::uint32_t edge : graph.edges_from(self.op)) {
            const std::uint32_t op = edge & ~GoalBlock::on_start;
            if ((op != edge ? started : ended) && steps_.meet_need(own.steps[op]))
                freed_.push_back({self.rank, op});
        }
    }

    const Goal& goal_;
    Rank first_rank_;
    std::size_t first_op_;
    std::size_t ops_;
    std::size_t ended_ = 0;
    GoalSteps steps_;
    std::pmr::vector<Member> members_;
    std::pmr::vector<Queues> queues_;
    std::vector<Operation> freed_;
};

}  // namespace detour
