// Several applications in a row. A rank begins its next part when it has finished its own share of
// the one before, and a message matches only receives of its own part.
#pragma once

#include <memory>
#include <vector>

#include "motifs/goal/goal.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

using Schedules = std::vector<std::shared_ptr<const Goal>>;

/// There is at least one part, and all are for the same number of ranks.
Scripts in_series(const std::vector<Scripts>& parts);

/// The same for schedules. Between two parts each rank has a calc of no length, which requires all
/// of the one, and which all of the other requires.
Goal in_series(const Schedules& parts);

/// The same with other tags, so that the parts stay apart when the schedule is written as text.
Goal in_series_for_text(const Schedules& parts);

}  // namespace detour
