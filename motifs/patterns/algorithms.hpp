// The algorithms of collectives. collectives.cpp gives them their names.
#pragma once

#include <bit>

#include "motifs/patterns/collectives.hpp"

namespace detour::algorithms {

inline std::int64_t ceil_log2(Rank ranks) {
    return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(ranks - 1)));
}

inline Bytes ceil_divide(Bytes size, std::int64_t parts) { return (size + parts - 1) / parts; }

inline Bytes times(Bytes size, std::int64_t count) {
    require(Wide{size} * count <= Wide{1} << 62,
            "a message of the collective would exceed 2^62 bytes. Lower its size.");
    return size * count;
}

// In trees.cpp: data spreads from the root.
Pattern binomial_broadcast(const Collective& call, Rank ranks);
Pattern k_ary_broadcast(const Collective& call, Rank ranks);
Pattern k_nomial_broadcast(const Collective& call, Rank ranks);
Pattern pipeline_broadcast(const Collective& call, Rank ranks);
Pattern binomial_scatter(const Collective& call, Rank ranks);
Pattern linear_scatter(const Collective& call, Rank ranks);
Pattern linear_gather(const Collective& call, Rank ranks);

// In swaps.cpp: all ranks send and receive.
Pattern dissemination(const Collective& call, Rank ranks);
Pattern recursive_doubling(const Collective& call, Rank ranks);
Pattern ring_allreduce(const Collective& call, Rank ranks);
Pattern rabenseifner(const Collective& call, Rank ranks);
Pattern rabenseifner_reduce(const Collective& call, Rank ranks);
Pattern ring_allgather(const Collective& call, Rank ranks);
Pattern doubling_allgather(const Collective& call, Rank ranks);
Pattern bruck_allgather(const Collective& call, Rank ranks);
Pattern neighbour_allgather(const Collective& call, Rank ranks);
Pattern bruck_alltoall(const Collective& call, Rank ranks);
Pattern pairwise_alltoall(const Collective& call, Rank ranks);
Pattern scattered_alltoall(const Collective& call, Rank ranks);

}  // namespace detour::algorithms
