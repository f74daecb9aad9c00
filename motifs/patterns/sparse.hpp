// Exchanges in which few ranks take part. They list those, so that an engine need not ask the rest.
#pragma once

#include "motifs/patterns/pattern.hpp"

namespace detour {

/// The same messages in each stretch of `period` ranks, as far as there are ranks for them. Each
/// link has the places of a sender and of its receiver in the stretch.
Exchange tiled(std::vector<Link> links, Rank period, Rank ranks, Bytes size);

/// A pattern of `per_node` ranks, on each node at once.
Pattern on_each_node(const Pattern& pattern, Rank per_node, Rank ranks);

/// A pattern in which the first rank of each node stands for that node.
Pattern among_leaders(const Pattern& pattern, Rank per_node);

}  // namespace detour
