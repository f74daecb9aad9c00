#pragma once

#include "motifs/patterns/pattern.hpp"

namespace detour {

/// Who shares a node with whom in a round.
Crowd crowd_of(const Round& round, Rank ranks_per_node);

/// The same pattern, whose messages know the crowds of their rounds. These are counted now.
Pattern with_crowds(const Pattern& pattern, Rank ranks_per_node);

}  // namespace detour
