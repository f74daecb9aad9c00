#pragma once

#include <optional>
#include <vector>

#include "core/registry.hpp"

namespace detour {

/// A node's cores, and who sits on them. Cores are numbered domain by domain.
struct Layout {
    std::int64_t ranks = 1;
    std::int64_t threads = 1;  ///< Of each rank.
    std::int64_t cores = 1;
    std::int64_t domains = 1;
    std::vector<std::int64_t> thread_cores{0};  ///< By rank, and then by thread.
    std::vector<std::int64_t> reserved;         ///< The cores that take the movable noise.
    std::optional<double> sibling;  ///< A core's speed while that noise runs on its other thread.
    Picoseconds switch_cost = 0;
    double bandwidth = 0;  ///< Of one domain's memory, in bytes a second; 0 is without limit.

    [[nodiscard]] std::int64_t domain_of(std::int64_t core) const { return core * domains / cores; }

    /// A thread's place in `thread_cores`.
    [[nodiscard]] std::size_t seat(Rank rank, std::int64_t thread) const {
        return static_cast<std::size_t>((rank % ranks * threads) + thread);
    }

    [[nodiscard]] bool moves_noise() const { return !reserved.empty() || sibling; }
};

/// Those that `lay_out` takes, which are also parameters of SST's components.
const std::vector<Parameter>& layout_parameters();

/// Spreads the reserved cores and the ranks evenly over the domains. Refuses what does not fit.
Layout lay_out(const Texts& parameters);

}  // namespace detour
