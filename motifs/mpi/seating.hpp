#pragma once

#include <span>
#include <vector>

#include "core/error.hpp"
#include "motifs/patterns/pattern.hpp"

namespace detour {

/// Lists of whole numbers that follow each other, each after its length.
class Lists {
  public:
    explicit Lists(std::span<const std::int64_t> packed) : rest_(packed) {}

    static void require_whole(bool whole) {
        if (!whole) throw Error("the packed trace is damaged. Export the study again.");
    }

    std::span<const std::int64_t> next() {
        require_whole(!rest_.empty() && Ranks{0, std::ssize(rest_)}.contains(rest_.front()));
        const auto list = rest_.subspan(1, static_cast<std::size_t>(rest_.front()));
        rest_ = rest_.subspan(1 + list.size());
        return list;
    }

  private:
    std::span<const std::int64_t> rest_;
};

/// Which traced rank each rank of a machine plays, and who its peers are. Python decides all this,
/// in _model/growth.
class Seating {
  public:
    /// Leads from a rank to a peer, by steps along the axes of a grid.
    struct Route {
        /// If this is `nobody`, the grid is one of all ranks. Otherwise the peer plays this role,
        /// and the grid is one of copies: the n-th player of each role belongs to the n-th copy.
        std::int64_t role;
        std::vector<std::int64_t> steps;
    };

    /// The ranks of one collective.
    struct Team {
        std::span<const Rank> members;
        Rank own = nobody;  ///< The place among them of the rank that asked.
    };

    /// Takes the ranks' roles, the grid's sides (the fastest first), which of those wrap around,
    /// the routes, and each family's partition. The partitions follow, in the order in which they
    /// are first named: the starts of their teams, and then the members.
    Seating(Lists& lists, std::int64_t roles);

    [[nodiscard]] Rank ranks() const { return std::ssize(roles_); }
    [[nodiscard]] std::int64_t routes() const { return std::ssize(routes_); }
    [[nodiscard]] std::int64_t families() const { return std::ssize(families_); }

    [[nodiscard]] std::int64_t role_of(Rank rank) const {
        return roles_[static_cast<std::size_t>(rank)];
    }
    [[nodiscard]] const std::vector<Rank>& players_of(std::int64_t role) const {
        return players_[static_cast<std::size_t>(role)];
    }

    /// `nobody` where the route leaves the grid.
    [[nodiscard]] Rank peer(Rank rank, std::int64_t route) const;

    /// A family is the teams that one communicator of the program has on different ranks. A rank
    /// that is in none of them gets an empty one.
    [[nodiscard]] Team team(Rank rank, std::int64_t family) const;

  private:
    struct Partition {
        std::vector<std::int64_t> starts;
        std::vector<Rank> members;
        std::vector<std::pair<Rank, std::int64_t>> seats;  ///< Each member's index, by rank.
    };

    [[nodiscard]] Partition partition_from(Lists& lists) const;

    std::vector<std::int64_t> roles_;
    std::vector<std::int64_t> copies_;  ///< By rank.
    std::vector<std::vector<Rank>> players_;
    std::vector<Rank> sides_;
    std::vector<std::int64_t> periodic_;
    std::vector<Route> routes_;
    std::vector<std::int64_t> families_;
    std::vector<Partition> partitions_;
};

}  // namespace detour
