#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "schedulers/first_come.hpp"

namespace detour {

inline constexpr std::size_t most_noise_sources = 16;
inline constexpr std::size_t most_enclaves = 16;

inline bool among(const std::vector<std::int64_t>& cores, std::int64_t core) {
    return cores.empty() || std::ranges::find(cores, core) != cores.end();
}

struct Noise {
    SourcePtr source;
    Skew skew;
    std::vector<std::int64_t> cores;  ///< Empty: all of the node's.

    [[nodiscard]] bool runs_on(std::int64_t core) const { return among(cores, core); }
};

struct Enclave {
    std::string name;
    SourcePtr work;                   ///< None: its work is released during the run.
    std::vector<std::int64_t> cores;  ///< Empty: all of the node's.

    [[nodiscard]] bool runs_on(std::int64_t core) const { return among(cores, core); }
};

/// What runs beside the application on every node.
struct NodeSpec {
    std::uint64_t seed = 0;
    std::int64_t ranks_per_node = 1;
    std::vector<Noise> noise;
    std::vector<Enclave> enclaves;
    SchedulerPtr scheduler = std::make_shared<FirstCome>();
};

}  // namespace detour
