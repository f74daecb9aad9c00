#pragma once

#include <vector>

#include "motifs/patterns/library.hpp"
#include "network/network.hpp"

namespace detour {

/// What a shard in another process needs to know of the machine's network.
struct Interconnect {
    Network network;
    Lowering lowering;

    /// For a file that the same build reads.
    [[nodiscard]] std::vector<std::int64_t> packed() const;
    static Interconnect unpack(const std::vector<std::int64_t>& words);
};

}  // namespace detour
