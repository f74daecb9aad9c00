#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "core/progress.hpp"
#include "motifs/mpi/reading/computation.hpp"
#include "motifs/mpi/reading/table.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace detour::reading {
namespace {

/// When a row takes effect.
struct Turn {
    Picoseconds time;
    Row row;
    std::uint32_t line;

    auto operator<=>(const Turn&) const = default;
};
using Turns = std::deque<Turn>;

/// MPI_Finalize, which is the last row, has no turn, since it comes after all others.
Turns turns_of(const Cells& cells) {
    Turns turns;
    for (Row row = 0; row + 1 < cells.rows.size(); ++row) {
        const Cell& cell = cells.rows[row];
        const Visit& visit = cells.visits[cell.visit];
        const Picoseconds time =
            cell.kind == Kind::wait
                ? std::max(visit.end, cells.visits[cells.rows[cell.request].visit].start)
                : visit.start;
        turns.push_back({time, row, visit.line});
    }
    if (!std::ranges::is_sorted(turns)) std::ranges::sort(turns);
    return turns;
}

/// Moves each receive that a probe announced to the probe, where the program waited for it. A probe
/// without one is dropped.
void settle_probes(Cells& cells, const Turns& turns) {
    const auto envelope = [](const Cell* cell) {
        return std::array{cell->peer, cell->tag, cell->communicator};
    };
    const auto fit = [](std::int32_t a, std::int32_t b) {
        return a == b || a == wildcard || b == wildcard;
    };
    std::vector<Cell*> found;
    for (const Turn& turn : turns) {
        Cell& cell = cells.rows[turn.row];
        if (cell.role > Role::probe || cell.kind == Kind::wait) continue;
        if (cell.role == Role::probe) {
            // A message is found again and again until it is received.
            const bool again = std::ranges::find(found, envelope(&cell), envelope) != found.end();
            cell.role = again ? Role::silent : Role::dropped;
            if (!again) found.push_back(&cell);
        } else if (cell.kind != Kind::irecv) {
            // What is received from here on may be an answer, which the probe cannot have seen.
            std::erase_if(found, [&](const Cell* probe) {
                return std::ranges::min(envelope(probe)) == wildcard;
            });
        } else {
            for (Cell*& probe : found) {
                if (!std::ranges::equal(envelope(probe), envelope(&cell), fit)) continue;
                probe->role = Role::silent;
                if (std::exchange(cell.role, Role::silent) == Role::kept) {
                    probe->peer = std::max(probe->peer, cell.peer);
                    probe->tag = std::max(probe->tag, cell.tag);
                    probe->communicator = std::max(probe->communicator, cell.communicator);
                    probe->size = cell.size;
                    probe->role = Role::kept;
                }
                probe = nullptr;
            }
            std::erase(found, nullptr);
        }
    }
}

/// Adds a wait for each blocking collective during which another thread has a row.
void wait_for_interrupted(Cells& cells, Turns& turns, Picoseconds last) {
    std::vector<bool> is_named(cells.rows.size());
    for (const Cell& cell : cells.rows) {
        if (cell.kind == Kind::wait) is_named[cell.request] = true;
    }
    std::vector<Row> interrupted;
    for (auto turn = turns.begin(); turn != turns.end(); ++turn) {
        const Cell& cell = cells.rows[turn->row];
        const Picoseconds next = turn + 1 == turns.end() ? last : turn[1].time;
        if (cell.is_collective() && !is_named[turn->row] && next < cells.visits[cell.visit].end)
            interrupted.push_back(turn->row);
    }
    if (interrupted.empty()) return;
    std::ranges::sort(interrupted);
    for (const Row row : interrupted) {
        const Visit& visit = cells.visits[cells.rows[row].visit];
        turns.push_back({visit.end, static_cast<Row>(cells.rows.size()), visit.line});
        cells.rows.push_back({.request = row, .kind = Kind::wait});
    }
    std::ranges::sort(turns);
}

/// The turns of the rows that are kept, with the computation so far in the place of the time.
Turns kept_turns(Cells& cells) {
    Turns turns = turns_of(cells);
    const auto finalize = static_cast<Row>(cells.rows.size() - 1);
    const Visit ending = cells.visits[cells.rows.back().visit];
    const auto latest = [&](Picoseconds time) {
        return turns.empty() ? time : std::max(time, turns.back().time);
    };
    const Picoseconds last = latest(ending.start);
    settle_probes(cells, turns);
    for (Cell& cell : cells.rows) {
        if (cell.kind != Kind::wait) continue;
        cell.role = std::max(cell.role, cells.rows[cell.request].role);
    }
    stop_if_asked();
    Stopwatch stopwatch(cells);
    std::erase_if(turns, [&](const Turn& turn) { return cells.rows[turn.row].role != Role::kept; });
    wait_for_interrupted(cells, turns, last);
    turns.push_back({latest(last), finalize, ending.line});
    for (Turn& turn : turns) turn.time = stopwatch.computed_by(turn.time);
    return turns;
}

/// Numbers the requests that are open at once.
class Slots {
  public:
    std::int64_t of(Row row, const Cell& cell) {
        if (cell.kind == Kind::wait) {
            const auto ended = held_.extract(cell.request);
            if (ended.empty()) throw Error("the trace ends a request twice. Record it again.");
            return free_.emplace_back(ended.mapped());
        }
        if (cell.kind != Kind::irecv && !cell.is_awaited) return Table::no_request;
        if (free_.empty()) free_.push_back(std::ssize(held_));
        const std::int64_t slot = held_[row] = free_.back();
        free_.pop_back();
        return slot;
    }

  private:
    std::unordered_map<Row, std::int64_t> held_;
    std::vector<std::int64_t> free_;
};

/// The table is one large block, which cannot use the small ones that the cells have left.
void return_free_memory() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

}  // namespace

void add_in_sequence(RankBuilder& rank, Table& table) {
    constexpr std::int64_t rows_between_pauses = 1 << 15;
    Turns turns = kept_turns(rank.cells);
    std::deque<Cell> cells = std::exchange(rank.cells, {}).rows;
    for (const Cell& cell : cells) {
        if (cell.kind == Kind::wait && cell.role == Role::kept)
            cells[cell.request].is_awaited = true;
    }
    if (!rank.doubts.empty()) {
        std::vector<std::int64_t> places(cells.size());
        for (std::int64_t place = 0; const Turn& turn : turns) places[turn.row] = place++;
        for (const auto& [row, plain, in_place] : rank.doubts)
            table.doubts.insert(table.doubts.end(), {table.rows() + places[row], plain, in_place});
    }
    Slots slots;
    Picoseconds computed = 0;
    for (Row first = 0; !turns.empty(); turns.pop_front()) {
        if (table.rows() % rows_between_pauses == 0) {
            stop_if_asked();
            return_free_memory();
        }
        const Turn& turn = turns.front();
        Cell& cell = cells[turn.row - first];
        table.cells.insert(table.cells.end(),
                           {static_cast<std::int64_t>(cell.kind), turn.time - computed, cell.peer,
                            cell.tag, cell.size, cell.communicator, slots.of(turn.row, cell),
                            turn.line, static_cast<std::int64_t>(cell.mode)});
        computed = turn.time;
        cell.role = Role::dropped;
        for (; !cells.empty() && cells.front().role != Role::kept; ++first) cells.pop_front();
    }
}

}  // namespace detour::reading
