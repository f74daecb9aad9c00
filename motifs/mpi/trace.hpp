#pragma once

#include <span>
#include <string>
#include <vector>

#include "motifs/mpi/seating.hpp"

namespace detour {

/// One MPI call of a traced program, after the computation that came before it.
struct TracedCall {
    enum Kind : std::uint8_t { compute, isend, irecv, wait, first_collective };

    std::int64_t kind;
    Picoseconds compute_before;
    /// A message's `Seating::Route`, or `any`. For a collective, the root's place in its team.
    std::int64_t peer;
    /// For a collective, the size that all its ranks choose the algorithm by.
    std::int64_t tag;
    Bytes size;
    /// Keeps messages apart. For a collective, it also names the family of its team.
    std::int64_t communicator;
    std::int64_t request;
    std::int64_t line;
    /// A send's `Op::Mode`. For a collective, 1 if its ranks run it in the background.
    std::int64_t mode;
};

/// A trace that has been grown to a machine. Each traced rank is a role that some ranks play.
struct MpiTrace {
    std::vector<TracedCall> calls;  ///< Role after role.
    std::vector<std::int64_t> starts;
    Seating seating;
    std::vector<std::string> files;  ///< Of each role.

    /// From lists of whole numbers, each after its length: the starts, the calls, and those that
    /// `Seating` takes. Both engines get traces in this form.
    static MpiTrace unpack(std::span<const std::int64_t> packed, std::vector<std::string> files);

    [[nodiscard]] std::int64_t roles() const { return std::ssize(starts) - 1; }

    [[nodiscard]] std::span<const TracedCall> calls_of(std::int64_t role) const {
        const auto index = static_cast<std::size_t>(role);
        return {calls.begin() + starts[index], calls.begin() + starts[index + 1]};
    }

    /// Names a rank's line for a message.
    [[nodiscard]] std::string place(Rank rank, std::int64_t line) const;
};

/// What the kinds from `first_collective` on stand for.
inline constexpr auto traced_collectives = std::to_array<const char*>(
    {"barrier", "allreduce", "broadcast", "reduce", "scatter", "gather", "allgather", "alltoall"});

/// A trace has fewer communicators than this.
inline constexpr std::int32_t most_communicators = 1 << 19;

}  // namespace detour
