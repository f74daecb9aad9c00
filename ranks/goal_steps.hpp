#pragma once

#include <unordered_map>
#include <vector>

#include "core/huge_pages.hpp"
#include "motifs/goal/goal.hpp"

namespace detour {

/// Counts how many others each operation of a run still waits for.
class GoalSteps {
  public:
    /// The count shares a word with a copy of the peer, so that both come with one cache miss.
    class Step {
      public:
        [[nodiscard]] bool is_free() const { return needs() == 0; }

        /// Of a send or a receive. A calc's time does not fit.
        [[nodiscard]] std::int32_t peer() const { return word_ >> count_bits; }

      private:
        friend GoalSteps;
        [[nodiscard]] std::int32_t needs() const { return word_ & most_counted; }

        std::int32_t word_ = 0;
    };

    explicit GoalSteps(std::size_t operations) : steps_(operations, huge_pages()) {}

    /// Sets up the steps of a block, from that place on.
    Step* fill(std::size_t first, const GoalBlock& block) {
        Step* const steps = steps_.data() + first;
        for (std::uint32_t op = 0; op < block.count; ++op)
            steps[op].word_ = block.values[op] << count_bits;
        for (const std::uint32_t edge : block.all_edges()) {
            Step& step = steps[edge & ~GoalBlock::on_start];
            if (step.needs() < most_counted) {
                ++step.word_;
            } else {
                ++uncounted_[&step];
            }
        }
        return steps;
    }

    /// Returns whether that was the last one.
    bool meet_need(Step& step) {
        if (step.needs() == most_counted) [[unlikely]] {
            const auto more = uncounted_.find(&step);
            if (more != uncounted_.end()) {
                if (--more->second == 0) uncounted_.erase(more);
                return false;
            }
        }
        --step.word_;
        return step.is_free();
    }

  private:
    static constexpr int count_bits = 5;
    static constexpr std::int32_t most_counted = (1 << count_bits) - 1;
    static_assert(Goal::most_ranks << count_bits <= Rank{1} << 31);

    std::pmr::vector<Step> steps_;
    std::unordered_map<const Step*, std::uint32_t> uncounted_;  ///< What a word has no room for.
};

}  // namespace detour
