#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "motifs/patterns/pattern.hpp"

namespace detour {

/// One call of a collective, rooted at rank 0.
struct Collective {
    std::string operation;  ///< "allreduce", "barrier", ...
    std::string algorithm;
    Bytes size = 0;          ///< One rank's part; for alltoall, its part for each other rank.
    std::int64_t radix = 2;  ///< Of a k-ary tree.
    Bytes segment = 8192;    ///< Of a pipeline.
};

/// The algorithms that an operation has, the usual one first. None for an unknown operation.
std::vector<std::string> algorithms_of(std::string_view operation);

/// The point-to-point messages of a collective among any number of ranks.
Pattern lower(const Collective& collective, Rank ranks);

}  // namespace detour
