#pragma once

#include <array>

#include "motifs/patterns/collectives.hpp"
#include "motifs/patterns/duration.hpp"

namespace detour {

/// Ranks along x, y and z. x runs fastest.
using Shape = std::array<Rank, 3>;

/// `given`, or if that is empty the most even grid of so many dimensions.
Shape grid_of(Rank ranks, std::int64_t dimensions, const std::vector<std::int64_t>& given);

struct Halo {
    Shape shape{};
    std::array<Bytes, 3> sizes{};  ///< Across a face, an edge and a corner.
    bool periodic = true;
    bool corners = false;  ///< Whether diagonal neighbours take part.
    bool staged = false;   ///< One round for each dimension.
};

Pattern exchange_halos(const Halo& halo);

/// From each corner of a 2D grid in turn, a rank takes a block's boundaries from upstream, computes
/// the block, and passes its boundaries downstream.
struct Wavefront {
    Shape shape;
    Duration compute;  ///< Of one block.
    Bytes size;
    std::int64_t blocks;
    std::int64_t octants;
    Crowd crowd{};

    /// The messages of a sweep that has reached all ranks.
    [[nodiscard]] Round downstream() const;

    /// The neighbour along x (0) or y (1), downstream (+1) or upstream (-1), or `nobody`.
    [[nodiscard]] Rank neighbour(Rank rank, std::int64_t octant, std::size_t axis, int way) const;
};

/// `count` groups of `size` ranks. Members are `stride` ranks apart, so `stride` groups interleave.
struct Grouping {
    Rank size = 1;
    Rank stride = 1;
    Rank count = 1;

    /// How many of a group's members each of its nodes has, or 1 if that differs.
    [[nodiscard]] Rank per_node(Rank ranks_per_node) const;
};

/// Runs a pattern in each group at once.
Pattern in_groups(const Pattern& pattern, const Grouping& grouping, const Rooting& rooting,
                  Rank ranks);

}  // namespace detour
