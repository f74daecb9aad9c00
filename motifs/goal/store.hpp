#pragma once

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include "motifs/goal/goal.hpp"

namespace detour {

/// Keeps blocks at fixed addresses, and equal graphs once.
class GoalStore {
  public:
    /// The same block, pointing into the store.
    GoalBlock keep(GoalBlock block) {
        if (block.count == 0) return block;
        const std::span shared(block.shared, block.count);
        const std::span edges = block.all_edges();
        GoalBlock& known = graphs_[hash(shared, edges)];
        if (!std::ranges::equal(shared, std::span(known.shared, known.count)) ||
            !std::equal(edges.begin(), edges.end(), known.edges)) {
            known = {.shared = copy(shared), .edges = copy(edges), .count = block.count};
        }
        block.shared = known.shared;
        block.edges = known.edges;
        if (graphs_.size() > most_graphs) graphs_.clear();
        return keep_values(block);
    }

    /// For a block whose graph is in the store already.
    GoalBlock keep_values(GoalBlock block) {
        block.values = copy(std::span(block.values, block.count));
        return block;
    }

    [[nodiscard]] std::shared_ptr<void> memory() const { return memory_; }

  private:
    static constexpr std::size_t most_graphs = 4096;

    static std::uint64_t hash(std::span<const GoalBlock::Shared> shared,
                              std::span<const std::uint32_t> edges) {
        std::uint64_t sum = 0;
        for (const GoalBlock::Shared& op : shared)
            sum = (sum * 1025) + static_cast<std::uint64_t>(op.amount + op.kind + op.line) +
                  static_cast<std::uint64_t>(op.tag);
        for (const std::uint32_t edge : edges) sum = (sum * 33) + edge;
        return sum;
    }

    template <class Item>
    Item* copy(std::span<const Item> items) {
        auto* room = static_cast<Item*>(memory_->allocate(items.size_bytes(), alignof(Item)));
        std::ranges::uninitialized_copy(items, std::span(room, items.size()));
        return room;
    }

    std::shared_ptr<std::pmr::monotonic_buffer_resource> memory_ =
        std::make_shared<std::pmr::monotonic_buffer_resource>();
    std::unordered_map<std::uint64_t, GoalBlock> graphs_;
};

}  // namespace detour
