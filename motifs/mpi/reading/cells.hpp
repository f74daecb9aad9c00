#pragma once

#include <deque>

#include "core/time.hpp"

/// The readers of MPI traces, and what makes the table of `_readers/mpi/table.py` from their calls.
namespace detour::reading {

enum class Kind : std::uint8_t {
    compute,
    isend,
    irecv,
    wait,
    barrier,
    allreduce,
    broadcast,
    reduce,
    scatter,
    gather,
    allgather,
    alltoall
};

enum class Mode : std::uint8_t { standard, synchronous, buffered };

/// What becomes of a row, and of the time of its call.
enum class Role : std::uint8_t {
    kept,
    probe,   ///< A receive that takes the place of a later one.
    silent,  ///< No row, and yet no computation, since another row stands for the call.
    poll,    ///< No row. The time is waiting if the polls lead up to a call that waits.
    dropped  ///< No row. The time is computation.
};

inline constexpr std::int32_t wildcard = -1;

/// The number of a cell within its rank. A request is known by the row that started it.
using Row = std::uint32_t;

/// When and where a call was made. Times count from the end of MPI_Init.
struct Visit {
    Picoseconds start = 0;
    Picoseconds end = 0;
    Picoseconds polled = 0;    ///< Of the time since its thread's last call.
    std::uint32_t thread = 0;  ///< 0 for the main one.
    std::uint32_t line = 1;

    bool operator==(const Visit&) const = default;
};

/// A row while its rank is being read.
struct Cell {
    std::int64_t size = 0;
    std::int32_t peer = 0;
    std::int32_t tag = 0;
    std::int32_t communicator = 0;
    Row request = 0;  ///< Of a wait.
    std::uint32_t visit = 0;
    Kind kind = Kind::compute;
    Mode mode = Mode::standard;
    Role role = Role::kept;
    bool is_awaited = false;

    [[nodiscard]] bool is_collective() const { return kind >= Kind::barrier; }
};

/// All that is known of a rank. A cell and its share of the visits take less memory than the row
/// that they become, and deques give theirs up bit by bit while the table grows.
struct Cells {
    std::deque<Cell> rows;
    std::deque<Visit> visits;
};

}  // namespace detour::reading
