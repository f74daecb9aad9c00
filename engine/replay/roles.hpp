#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "engine/events/prices.hpp"
#include "motifs/mpi/replay.hpp"

namespace detour {

/// Numbers the waits of one role. A message is addressed to the wait that takes it.
using Ticket = std::uint32_t;
inline constexpr Ticket no_ticket = std::numeric_limits<Ticket>::max();

/// What all players of a role do at one point. A player without a peer on the step's way skips it.
struct RoleStep {
    enum Kind : std::uint8_t {
        compute,
        post,      ///< Tells the sender when the receive was posted, if that waits for it.
        send,      ///< Tells the receiver when the message arrives.
        receive,   ///< Waits for a message, and takes it in.
        complete,  ///< Waits until a send is complete.
        collective,
        end
    };

    Kind kind = end;
    std::uint32_t way = 0;      ///< Or a collective's sort.
    std::uint32_t turn = 0;     ///< Among the way's ends.
    std::uint32_t slot = 0;     ///< Where a player keeps the time of a post or a send for its wait.
    Ticket ticket = no_ticket;  ///< Of a wait.
    /// A collective's place among the trace's calls. Otherwise the work of the next computation.
    std::int64_t amount = 0;
};

/// A role's sends along one route, or its receives.
struct Way {
    struct End {
        std::int64_t tag;
        std::int32_t context;
        Ticket ticket;        ///< Of the wait that needs a time from the other end.
        std::uint32_t price;  ///< Of a send.
        std::int64_t call;    ///< Orders the ends of several ways.
    };

    std::int64_t route;
    bool sends;
    std::vector<End> ends{};
};

struct Role {
    std::vector<RoleStep> steps;
    std::vector<Way> ways;
    std::size_t slots = 1;  ///< How many each player needs.
};

/// A trace's calls on one network, without those that have no effect there.
struct Roles {
    std::vector<Role> roles;
    std::vector<Price> prices;  ///< In pairs: between nodes, and within one.
    /// Calls that differ in nothing but their time are of one sort. The most frequent is the first.
    std::size_t sorts_of_collectives = 0;

    /// None for a trace that uses a request again before it is complete. The trace must not need
    /// the order of time.
    static std::optional<Roles> of(const Replay& replay, const Network& network,
                                   const NodeModel& model);
};

}  // namespace detour
