// A run's findings as flat rows, which Python gets from the binding or from a shard's record.
#pragma once

#include <span>

#include "node/activity.hpp"
#include "ranks/task_tally.hpp"

namespace detour {

inline std::vector<std::int64_t> table_of(std::span<const Span> timeline) {
    std::vector<std::int64_t> rows;
    rows.reserve(8 * timeline.size());
    for (const auto& [rank, activity, start, end, work, parcel] : timeline) {
        rows.insert(rows.end(), {rank, static_cast<std::int64_t>(activity), start, end, work,
                                 parcel.peer, parcel.size, parcel.label});
    }
    return rows;
}

inline std::vector<std::int64_t> table_of(const Lags& lags) {
    std::vector<std::int64_t> rows;
    for (const auto& [busy, longest] : lags.all()) rows.insert(rows.end(), {busy, longest});
    return rows;
}

/// The tallies of consecutive nodes.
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
