#include "node/foresight.hpp"

#include <utility>

namespace detour {

Foresight::Foresight(const Cores& cores) : cores_(&cores) {
    // The tables of a shorter cycle stay in the cache.
    constexpr double least_detours = 4096;
    const std::vector<CoreSet>& sets = cores.model().core_sets();
    const Cycle* cycle = sets.size() == 1 ? sets.front().plan.sole_cycle() : nullptr;
    if (cycle != nullptr &&
        cycle->load().pieces * static_cast<double>(cycle->period()) >= least_detours)
        plan_ = &sets.front().plan;
}

void Foresight::fetch() {
    const std::size_t count = std::exchange(count_, 0);
    const Cycle& cycle = *plan_->sole_cycle();
    std::array<Picoseconds, room> shifts;
    std::array<Picoseconds, room> keys;
    for (std::size_t i = 0; i < count; ++i) {
        shifts[i] = plan_->shift(plan_->tracks().front(), expected_[i].rank, 0);
        keys[i] = expected_[i].start - shifts[i];
    }
    cycle.prefetch(std::span(keys).first(count), {});
    for (std::size_t i = 0; i < count; ++i) {
        const auto [rank, start, amount] = expected_[i];
        const Picoseconds level = later(cycle.gap_at(shifts[i], start).level(start), amount);
        keys[i] = std::min(level, time_limit) - shifts[i];
    }
    cycle.prefetch({}, std::span(keys).first(count));
}

}  // namespace detour
