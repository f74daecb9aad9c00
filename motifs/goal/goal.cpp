#include "motifs/goal/goal.hpp"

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

std::string Goal::place(Rank rank, std::uint32_t op) const {
    const std::string who = ": rank " + std::to_string(rank);
    if (!has_lines) return name + ", operation " + std::to_string(op + 1) + who;
    return name + ":" + std::to_string((*this)[rank].line + (*this)[rank].shared[op].line) + who;
}

}  // namespace detour
