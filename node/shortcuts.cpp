#include "node/shortcuts.hpp"

#include <algorithm>

namespace detour {
namespace {

constexpr double budget = 192e6;
constexpr std::size_t most_forks = 14;

}  // namespace

Shortcuts::Size Shortcuts::Size::affordable(const NodeModel& model, Rank ranks) {
    Size size{.forks = most_forks};
    for (const CoreSet& set : model.core_sets()) {
        if (set.plan.needs_windows())
            size.windows = std::max(size.windows, set.plan.tracks().size());
        size.marks = std::max(size.marks, set.plan.bookmarks());
    }
    const double cores = static_cast<double>(ranks) * static_cast<double>(model.layout().threads);
    const auto too_large = [&] { return cores * static_cast<double>(size.bytes()) > budget; };
    while (size.forks > 0 && too_large()) --size.forks;
    if (size.forks == 0) size.marks = 0;
    if (too_large()) size.windows = 0;
    return size;
}

std::size_t Shortcuts::Size::bytes() const {
    return (windows * sizeof(Window)) + (marks * Bookmarks::bytes_of_one(forks));
}

Shortcuts::Shortcuts(const NodeModel& model, Rank ranks, std::int64_t copies)
    : size_(Size::affordable(model, ranks * copies)),
      windows_(static_cast<std::size_t>(ranks) * size_.windows),
      marks_(static_cast<std::size_t>(ranks) * size_.marks, size_.forks) {}

std::size_t Shortcuts::bytes_a_core(const NodeModel& model, Rank ranks) {
    return Size::affordable(model, ranks).bytes();
}

}  // namespace detour
