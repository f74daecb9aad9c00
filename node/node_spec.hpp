#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "node/layout.hpp"
#include "schedulers/first_come.hpp"

namespace detour {

inline constexpr std::size_t most_noise_sources = 16;
inline constexpr std::size_t most_enclaves = 16;

// An empty list of cores stands for the application's. The node model writes those in, and sorts.

struct Noise {
    SourcePtr source;
    Skew skew;
    std::vector<std::int64_t> cores;
    Pinned pinned = std::nullopt;
    Split parts{};  ///< Set by the node model. Where no noise moves, all of it counts as pinned.

    [[nodiscard]] bool runs_on(std::int64_t core) const {
        return std::ranges::binary_search(cores, core);
    }
};

struct Enclave {
    std::string name;
    SourcePtr work;  ///< None: its work is released during the run, on ranks' first threads.
    std::vector<std::int64_t> cores;
    double memory = 0;  ///< The bytes a second that each of its cores draws while it runs.

    [[nodiscard]] bool runs_on(std::int64_t core) const {
        return std::ranges::binary_search(cores, core);
    }
};

/// What runs beside the application on every node.
struct NodeSpec {
    std::uint64_t seed = 0;
    Layout layout;
    std::vector<Noise> noise;
    std::vector<Enclave> enclaves;
    SchedulerPtr scheduler = std::make_shared<FirstCome>();
    /// Whether stepped cores keep their enclaves' figures even where a replay could give them.
    bool keeps_figures = false;
};

/// The same with its lists of cores written out and its noise split. Refuses what cannot be.
NodeSpec completed(NodeSpec spec);

/// The cores that only enclaves use, as though they were a node of their own. There is no
/// application to protect there, so work runs as soon as it is released.
NodeSpec spare_cores_of(const NodeSpec& spec);

/// A share as a percentage with one decimal, for messages.
std::string percent(double share);

}  // namespace detour
