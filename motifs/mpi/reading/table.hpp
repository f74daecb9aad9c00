#pragma once

#include "motifs/mpi/reading/builder.hpp"

namespace detour::reading {

/// The arrays of Python's `Calls`, which tells what they mean.
struct Table {
    enum Column : std::uint8_t {
        kind,
        compute,
        peer,
        tag,
        size,
        communicator,
        request,
        line,
        mode,
        columns
    };
    static constexpr std::int64_t no_request = -1;

    std::vector<std::int64_t> cells;
    std::vector<std::int64_t> starts{0};
    std::vector<std::int64_t> doubts;

    [[nodiscard]] std::int64_t rows() const { return std::ssize(cells) / columns; }

    std::int64_t& at(std::int64_t row, Column column) {
        return cells[static_cast<std::size_t>((row * columns) + column)];
    }
    Kind kind_of(std::int64_t row) { return static_cast<Kind>(at(row, kind)); }
};

/// Uses up the cells of all ranks, which have finished.
Table table_of(std::span<RankBuilder* const> ranks);

/// Adds one sequence of rows from the calls of all of a rank's threads.
///
/// Whatever a call starts, it starts at its beginning, and it waits at its end. So no row waits
/// before the program did, or starts later, and the order cannot deadlock if the program did not.
void add_in_sequence(RankBuilder& rank, Table& table);

/// Finds the reductions that mpi4py makes from messages, for Python's objects, and makes each a
/// collective. They would grow as a halo, in which rank 0 no longer hears from all ranks.
void join_reductions(Table& table, const std::deque<Communicator>& communicators);

}  // namespace detour::reading
