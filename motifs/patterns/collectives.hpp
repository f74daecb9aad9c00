#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "motifs/patterns/library.hpp"
#include "motifs/patterns/pattern.hpp"

namespace detour {

/// One call of a collective, rooted at rank 0.
struct Collective {
    std::string operation;  ///< "allreduce", "barrier", ...
    std::string algorithm;
    Bytes size = 0;          ///< One rank's part; for alltoall, its part for each other rank.
    std::int64_t radix = 2;  ///< Of a k-ary or k-nomial tree.
    Bytes segment = 8192;    ///< Of a pipeline.
    Library library{};
    Rank per_node = 1;  ///< Its ranks fill nodes in turn, so many to each. 1 if they do not.
    /// Whether the ranks beyond a power of two are paired with neighbours, as libraries do it, and
    /// not with the first ranks.
    bool pairs_neighbours = false;
    /// The size that the library chooses by, if the ranks' own differ. All must choose alike.
    std::optional<Bytes> agreed_size{};
};

/// The algorithms that an operation has, the textbook's first. None for an unknown operation.
std::vector<std::string> algorithms_of(std::string_view operation);

/// The same call, with the library's choice in the place of "auto".
Collective chosen(Collective call, Rank ranks);

/// The point-to-point messages of a collective among any number of ranks.
Pattern lower(const Collective& collective, Rank ranks);

/// Renumbers a collective's ranks so that its root is 0. The ranks of a node stay together, if the
/// algorithm relies on that.
struct Rooting {
    Rank ranks = 1;
    Rank root = 0;
    Rank block = 1;

    static Rooting of(const Collective& call, Rank ranks, Rank root) {
        return {ranks, root, chosen(call, ranks).algorithm == "node-aware" ? call.per_node : 1};
    }

    [[nodiscard]] Rank place_of(Rank rank) const { return moved(rank, -1); }
    [[nodiscard]] Rank rank_at(Rank place) const { return moved(place, 1); }

  private:
    [[nodiscard]] Rank moved(Rank rank, Rank way) const {
        if (root == 0) return rank;
        const Rank seat = rank % block;
        const Rank roots_seat = root % block;
        return ((rank - seat + ranks + (way * (root - roots_seat))) % ranks) +
               ((seat + block + (way * roots_seat)) % block);
    }
};

}  // namespace detour
