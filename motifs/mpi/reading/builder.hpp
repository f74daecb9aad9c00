#pragma once

#include <map>
#include <set>
#include <span>

#include "motifs/mpi/reading/cells.hpp"
#include "motifs/mpi/reading/fields.hpp"

namespace detour::reading {

struct Communicator {
    std::int32_t index;
    std::vector<std::int32_t> members;  ///< World ranks.

    [[nodiscard]] std::int64_t size() const { return std::ssize(members); }

    /// The same place, if the communicator has it.
    [[nodiscard]] std::int32_t check(Wide place) const;

    [[nodiscard]] std::int32_t member(Wide place) const {
        return members[static_cast<std::size_t>(check(place))];
    }
};

/// What the ranks of a trace have in common.
class TraceBuilder {
  public:
    using Counts = std::map<std::string, Wide, std::less<>>;
    /// The sides, and whether each is periodic.
    using Cartesian = std::pair<std::vector<Wide>, std::vector<bool>>;

    explicit TraceBuilder(std::int32_t ranks);

    [[nodiscard]] const Communicator& world() const { return communicators.front(); }

    /// The same members under another key are another communicator, as after MPI_Comm_dup.
    const Communicator& communicator(const std::vector<std::int32_t>& members,
                                     const std::string& key);

    /// One with the same members, for traffic that must not be matched with that on `on`.
    const Communicator& beside(const Communicator& on, const std::string& purpose);

    void cartesian(const Communicator& on, const std::vector<Wide>& sides,
                   const std::vector<Wide>& periodic);

    void count(std::string_view name, Wide calls = 1) { add(counts, name, calls); }
    void count_unmodelled(std::string_view name, Wide calls = 1) { add(unmodelled, name, calls); }

    std::deque<Communicator> communicators;
    std::map<std::int32_t, Cartesian> cartesians;
    std::set<std::int32_t> of_nodes;
    Counts counts;
    Counts unmodelled;
    std::set<std::string> unsized;  ///< Calls whose bytes the trace does not tell.

  private:
    static void add(Counts& to, std::string_view name, Wide calls);

    std::map<std::pair<std::string, std::vector<std::int32_t>>, const Communicator*> by_key_;
};

/// Turns the calls that a reader finds in one rank into cells.
class RankBuilder {
  public:
    /// For a collective whose size depends on MPI_IN_PLACE: its row, and its two sizes.
    struct Doubt {
        Row row;
        std::int64_t plain;
        std::int64_t in_place;
    };

    RankBuilder(TraceBuilder& its_trace, std::int32_t its_rank)
        : trace(its_trace), rank(its_rank) {}

    /// Begins a call. Times are picoseconds since the end of MPI_Init.
    void enter(std::string_view name, Wide start, Wide end, Wide thread = 0);

    /// The call's thread spent so much of the time since its last call in polling.
    void after_polling(Wide time);

    Row send(const Communicator& on, Wide peer, Wide tag, Wide size, Mode mode);
    Row receive(const Communicator& on, Wide peer, Wide tag, Wide size);

    /// Waits for a message that a later call receives. What is not known may be left open.
    void probe(const Communicator* on, Wide peer = wildcard, Wide tag = wildcard);

    /// The call is a poll that found nothing.
    void poll() { add({.role = Role::poll}); }

    /// The call takes a message for which its matching probe has waited already.
    Row take_matched() { return add({.kind = Kind::irecv, .role = Role::silent}); }

    Row collective(Kind kind, const Communicator& on, Wide root, Wide size, bool is_varying);

    /// Holds the place of a request that is described only when it completes.
    Row reserve() { return add({.role = Role::dropped}); }

    /// Makes the newest row the description of an earlier one, which keeps its times.
    void move_last(Row row);

    void resize(Row row, Wide size);

    /// A wait shares the fate of the row that it waits for.
    void cast(Row row, Role role) { cells.rows.at(row).role = role; }

    /// Takes a row back. The time of its call becomes computation.
    void drop(Row row) { cast(row, Role::dropped); }

    /// Waits for receives first. Returns the new row for each request, until the next wait.
    std::span<const Row> wait(std::span<const Row> requests);
    void wait(Row request) { wait({&request, 1}); }

    void finalize(Wide start);

    [[nodiscard]] bool is_receive(Row row) const { return cells.rows.at(row).kind == Kind::irecv; }
    [[nodiscard]] std::int32_t tag(Row row) const { return cells.rows.at(row).tag; }

    TraceBuilder& trace;
    std::int32_t rank;
    std::uint32_t line = 1;
    bool finished = false;
    double wall_time = 0;  ///< Seconds.
    Cells cells;
    std::vector<Row> varying;  ///< The collectives whose members' sizes may differ.
    std::vector<Doubt> doubts;

  private:
    Row add(Cell cell);
    Row add(Cell cell, Wide tag, Wide size);

    Visit visit_;
    std::map<Wide, std::uint32_t> threads_{{0, 0}};
    std::vector<Row> waits_;
};

}  // namespace detour::reading
