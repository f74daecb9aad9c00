#pragma once

#include <vector>

#include "motifs/patterns/pattern.hpp"

namespace detour {

/// Equal groups that together fill `ranks`. Members are `stride` ranks apart, so `stride` groups
/// interleave. `ranks` begins and ends at multiples of `size * stride`.
struct Teams {
    Ranks ranks;
    Rank size = 1;
    Rank stride = 1;
};

/// In each group an allreduce that moves as few bytes as a ring does, in far fewer rounds, on any
/// number of ranks. Its largest messages stay within a node. Without bytes it is a barrier.
Pattern halving_sum(const Teams& teams, Bytes size, Rank ranks_per_node);

/// In each group a ring's allreduce.
Pattern ring_sum(const Teams& teams, Bytes size);

}  // namespace detour
