#include "motifs/goal/goal.hpp"

#include <algorithm>

namespace detour {

void GoalBlock::count_needs(std::span<std::uint32_t> needs) const {
    for (const std::uint32_t edge : all_edges()) ++needs[edge & ~on_start];
}

std::vector<std::uint32_t> GoalBlock::unmet_needs() const {
    std::vector<std::uint32_t> needs(count);
    count_needs(needs);
    std::vector<std::uint32_t> free;
    for (std::uint32_t op = 0; op < count; ++op) {
        if (needs[op] == 0) free.push_back(op);
    }
    for (std::size_t i = 0; i < free.size(); ++i) {
        for (const std::uint32_t edge : edges_from(free[i])) {
            const std::uint32_t op = edge & ~on_start;
            if (--needs[op] == 0) free.push_back(op);
        }
    }
    return needs;
}

void Goal::number_operations() {
    for (GoalBlock& block : blocks) block.first = std::exchange(ops, ops + block.count);
}

std::span<const std::uint32_t> Goal::starts_of(Rank rank) const {
    return std::span(part_starts)
        .subspan(static_cast<std::size_t>(rank) * parts.size(), parts.size());
}

std::int32_t Goal::find_part(Rank rank, std::uint32_t op) const {
    const auto starts = starts_of(rank);
    return static_cast<std::int32_t>(std::ranges::upper_bound(starts, op) - starts.begin()) - 1;
}

std::string Goal::place(Rank rank, std::uint32_t op) const {
    if (!parts.empty()) {
        const auto part = static_cast<std::size_t>(find_part(rank, op));
        return parts[part]->place(rank, op - starts_of(rank)[part]);
    }
    const std::string who = ": rank " + std::to_string(rank);
    if (!has_lines) return name + ", operation " + std::to_string(op + 1) + who;
    return name + ":" + std::to_string((*this)[rank].line + (*this)[rank].shared[op].line) + who;
}

}  // namespace detour
