#pragma once

#include <span>

#include "ranks/task_tally.hpp"

namespace detour {

/// The tallies of consecutive nodes, as Python gets them.
struct TaskTables {
    std::int64_t count = 0;
    std::vector<Picoseconds> work;       ///< A row for each node.
    std::vector<std::int64_t> timeline;  ///< The tallies' rows, each after its node's place.
};

inline TaskTables tables_of(std::span<const TaskTally> tallies) {
    TaskTables tables;
    for (std::int64_t node = 0; const TaskTally& tally : tallies) {
        tables.count += tally.tasks;
        tables.work.insert(tables.work.end(), tally.work.begin(), tally.work.end());
        for (auto row = tally.timeline.begin(); row != tally.timeline.end(); row += 5) {
            tables.timeline.push_back(node);
            tables.timeline.insert(tables.timeline.end(), row, row + 5);
        }
        ++node;
    }
    return tables;
}

}  // namespace detour
