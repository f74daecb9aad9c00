#include "motifs/series/series.hpp"

#include <map>

#include "core/progress.hpp"
#include "motifs/goal/store.hpp"

namespace detour {
namespace {

/// Puts one rank's blocks together.
class JoinedBlock {
  public:
    [[nodiscard]] std::uint32_t count() const { return static_cast<std::uint32_t>(ops_.size()); }
    std::span<GoalBlock::Shared> from(std::uint32_t op) { return std::span(ops_).subspan(op); }

    void clear() {
        values_.clear();
        ops_.clear();
        edges_.clear();
    }

    /// Any but the first block follows a joint, and any but the last is followed by one.
    void add(const GoalBlock& block, bool first, bool last) {
        require(std::max(ops_.size() + block.count + 1,
                         edges_.size() + block.all_edges().size() + (2UL * block.count) + 1) <
                    GoalBlock::on_start,
                "app: a rank has too many operations in the series. Give fewer parts.");
        const std::uint32_t start = count();
        const std::uint32_t joint = start + block.count;
        if (!first) {
            needs_.assign(block.count, 0);
            block.count_needs(needs_);
            for (std::uint32_t op = 0; op < block.count; ++op) {
                if (needs_[op] == 0) edges_.push_back(start + op);
            }
            if (block.count == 0 && !last) edges_.push_back(joint);
            end_edges();
        }
        for (std::uint32_t op = 0; op < block.count; ++op) {
            bool is_awaited = false;
            for (const std::uint32_t edge : block.edges_from(op)) {
                edges_.push_back(start + edge);
                is_awaited = is_awaited || (edge & GoalBlock::on_start) == 0;
            }
            if (!is_awaited && !last) edges_.push_back(joint);
            values_.push_back(block.values[op]);
            ops_.push_back(block.shared[op]);
            end_edges();
        }
        if (last) return;
        values_.push_back(0);
        ops_.emplace_back().kind = GoalOp::calc;
    }

    [[nodiscard]] GoalBlock view() const {
        return {.values = values_.data(),
                .shared = ops_.data(),
                .edges = edges_.data(),
                .count = count()};
    }

  private:
    void end_edges() { ops_.back().edges_end = static_cast<std::uint32_t>(edges_.size()); }

    std::vector<std::int32_t> values_;
    std::vector<GoalBlock::Shared> ops_;
    std::vector<std::uint32_t> edges_;
    std::vector<std::uint32_t> needs_;
};

/// `change` gets a rank, a part's number, and that part's operations in the rank's new block.
template <class Change>
Goal joined(const Schedules& parts, Change change) {
    Goal series;
    series.name = parts.at(0)->name;
    for (const auto& part : parts) {
        require(part->ranks() == parts[0]->ranks(),
                part->name + ": it is for " + std::to_string(part->ranks()) + " ranks, and " +
                    series.name + " for " + std::to_string(parts[0]->ranks()) +
                    ". Give a series schedules of one size.");
        series.cpus = std::max(series.cpus, part->cpus);
        series.nics = std::max(series.nics, part->nics);
    }
    GoalStore store;
    JoinedBlock block;
    for (Rank rank = 0; rank < parts[0]->ranks(); ++rank, block.clear()) {
        for (std::size_t part = 0; part < parts.size(); ++part) {
            stop_if_asked();
            const GoalBlock& own = (*parts[part])[rank];
            const std::uint32_t start = series.part_starts.emplace_back(block.count());
            block.add(own, part == 0, part + 1 == parts.size());
            change(rank, part, block.from(start).first(own.count));
        }
        series.blocks.push_back(store.keep(block.view()));
    }
    series.storage.push_back(store.memory());
    series.parts = parts;
    series.number_operations();
    return series;
}

}  // namespace

Goal in_series(const Schedules& parts) {
    return joined(parts, [](Rank, std::size_t, std::span<GoalBlock::Shared>) {});
}

Goal in_series_for_text(const Schedules& parts) {
    std::map<std::pair<std::size_t, std::int64_t>, std::int64_t> tags;
    return joined(parts, [&](Rank rank, std::size_t part, std::span<GoalBlock::Shared> ops) {
        for (std::uint32_t index = 0; index < ops.size(); ++index) {
            GoalBlock::Shared& op = ops[index];
            const bool takes_any_tag = op.kind == GoalOp::recv && op.tag == any;
            if (takes_any_tag || op.cpu > 0) {
                throw Error(parts[part]->place(rank, index) +
                            (takes_any_tag ? " receives any tag" : " uses several cpus") +
                            ", so GOAL text cannot keep the parts apart. Run the series itself.");
            }
            if (op.kind == GoalOp::calc) continue;
            const std::int64_t tag = op.tag;
            op.tag = tags.try_emplace({part, tag}, std::ssize(tags)).first->second;
        }
    });
}

}  // namespace detour
