#pragma once

#include <algorithm>
#include <vector>

#include "motifs/goal/goal.hpp"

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

    GoalRanks(const Goal& goal, Ranks ranks)
        : goal_(goal),
          first_rank_(ranks.begin),
          first_op_(goal[ranks.begin].first),
          ops_(goal[ranks.end - 1].first + goal[ranks.end - 1].count - first_op_),
          needs_(ops_ + 1),
          queues_(static_cast<std::size_t>(ranks.count())) {}

    /// Frees the operations that wait for nothing.
    void begin(std::int32_t rank) {
        const GoalBlock& block = goal_[rank];
        block.count_needs({&needs({rank, 0}), block.count});
        for (std::uint32_t op = 0; op < block.count; ++op) {
            if (needs({rank, op}) == 0) freed_.push_back({rank, op});
        }
    }

    /// Hands over what was freed since the last call: by rank, and sends before recvs and calcs.
    template <class Take>
    void take_freed(Take take) {
        const auto key = [this](Operation each) {
            return std::pair(each.rank, goal_[each.rank][each.op].kind);
        };
        if (freed_.size() > 1 && !std::ranges::is_sorted(freed_, {}, key))
            std::ranges::stable_sort(freed_, {}, key);
        for (const Operation each : freed_) take(each);
        freed_.clear();
    }

    /// Where the engine has `overlap`, what an operation frees by starting comes before what it
    /// frees by ending. Where operations run one by one, all is freed in the order of the file.
    template <class Engine>
    void start(Operation self, const GoalOp& op, Engine& engine) {
        if constexpr (Engine::overlap) release(self, true, false);
        bool ended = true;
        if (op.kind == GoalOp::calc) {
            engine.compute(self, op);
        } else if (op.kind == GoalOp::send) {
            engine.send(self, op);
            ended = !engine.is_large(op.amount);
        } else {
            const Envelope wanted{goal_.part_of(self.rank, self.op), op.peer, op.tag};
            const auto sent = queues(self.rank).post(wanted, self.op);
            ended = sent.has_value();
            if (sent) match(*sent, engine);
        }
        if (ended || !Engine::overlap) release(self, !Engine::overlap, ended);
    }

    /// The engine has paid for the arrival of that send's message.
    template <class Engine>
    void arrive(std::int32_t rank, Operation sent, Envelope envelope, Engine& engine) {
        if (const auto receive = queues(rank).arrive(envelope, sent)) {
            match(sent, engine);
            release({rank, *receive}, false, true);
        }
    }

    [[nodiscard]] std::size_t unfinished() const { return ops_ - ended_; }

    /// How many operations it still waits for. One past a rank's last may be asked, to prefetch.
    std::uint32_t& needs(Operation each) {
        return needs_[goal_[each.rank].first + each.op - first_op_];
    }
    Queues& queues(Rank rank) { return queues_[static_cast<std::size_t>(rank - first_rank_)]; }

  private:
    template <class Engine>
    void match(Operation sent, Engine& engine) {
        if (engine.ends_large_send(sent)) release(sent, false, true);
    }

    void release(Operation self, bool started, bool ended) {
        ended_ += ended ? 1 : 0;
        std::uint32_t* const counts = &needs({self.rank, 0});
        for (const std::uint32_t edge : goal_[self.rank].edges_from(self.op)) {
            const std::uint32_t op = edge & ~GoalBlock::on_start;
            if ((op != edge ? started : ended) && --counts[op] == 0)
                freed_.push_back({self.rank, op});
        }
    }

    const Goal& goal_;
    Rank first_rank_;
    std::size_t first_op_;
    std::size_t ops_;
    std::size_t ended_ = 0;
    std::vector<std::uint32_t> needs_;
    std::vector<Queues> queues_;
    std::vector<Operation> freed_;
};

}  // namespace detour
