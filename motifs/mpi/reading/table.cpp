#include "motifs/mpi/reading/table.hpp"

#include <algorithm>

namespace detour::reading {
namespace {

/// Gives all members of a varying collective the mean of their sizes.
void agree_on_sizes(std::span<RankBuilder* const> ranks) {
    struct Total {
        Wide size = 0;
        Wide members = 0;
    };
    std::map<std::int32_t, std::vector<Total>> calls;
    const auto for_each_member = [&](auto visit) {
        for (RankBuilder* rank : ranks) {
            std::map<std::int32_t, std::size_t> seen;
            for (const Row row : rank->varying) {
                Cell& cell = rank->cells.rows[row];
                std::vector<Total>& totals = calls[cell.communicator];
                const std::size_t turn = seen[cell.communicator]++;
                visit(cell, turn < totals.size() ? totals[turn] : totals.emplace_back());
            }
        }
    };
    for_each_member([](const Cell& cell, Total& total) {
        total.size += cell.size;
        ++total.members;
    });
    for_each_member([](Cell& cell, const Total& total) {
        cell.size = static_cast<std::int64_t>((total.size + total.members - 1) / total.members);
    });
}

}  // namespace

Table table_of(std::span<RankBuilder* const> ranks) {
    agree_on_sizes(ranks);
    // Room that is never written takes no memory, whereas a table that moves is there twice.
    std::size_t most_rows = 0;
    for (const RankBuilder* rank : ranks) {
        for (const Cell& cell : rank->cells.rows) most_rows += cell.is_collective() ? 2 : 1;
    }
    Table table;
    table.cells.reserve(most_rows * Table::columns);
    for (RankBuilder* rank : ranks) {
        add_in_sequence(*rank, table);
        table.starts.push_back(table.rows());
    }
    join_reductions(table, ranks.front()->trace.communicators);
    return table;
}

}  // namespace detour::reading
