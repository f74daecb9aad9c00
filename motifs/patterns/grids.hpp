#pragma once

#include <array>

#include "motifs/patterns/duration.hpp"
#include "motifs/patterns/pattern.hpp"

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

    /// The neighbour along x (0) or y (1), downstream (+1) or upstream (-1), or `nobody`.
    [[nodiscard]] Rank neighbour(Rank rank, std::int64_t octant, std::size_t axis, int way) const;
};

/// Runs a pattern among `size` ranks in each of `count` groups at once, with member `root` in the
/// place of rank 0. Members are `stride` ranks apart, so `stride` groups interleave.
struct Grouping {
    Rank size = 1;
    Rank stride = 1;
    Rank count = 1;
    Rank root = 0;
};

Pattern in_groups(const Pattern& pattern, const Grouping& grouping, Rank ranks);

}  // namespace detour
