#include "motifs/mpi/seating.hpp"

namespace detour {
namespace {

std::vector<std::int64_t> next_within(Lists& lists, Ranks allowed) {
    const std::span<const std::int64_t> list = lists.next();
    for (const std::int64_t number : list) Lists::require_whole(allowed.contains(number));
    return {list.begin(), list.end()};
}

}  // namespace

Seating::Seating(Lists& lists, std::int64_t roles)
    : roles_(next_within(lists, {0, roles})),
      players_(static_cast<std::size_t>(roles)),
      sides_(next_within(lists, {1, ranks() + 1})),
      periodic_(next_within(lists, {0, 2})) {
    for (Rank rank = 0; const std::int64_t role : roles_) {
        std::vector<Rank>& players = players_[static_cast<std::size_t>(role)];
        copies_.push_back(std::ssize(players));
        players.push_back(rank++);
    }
    Rank room = ranks();
    for (const Rank side : sides_) room /= side;
    Lists::require_whole(room >= 1 && sides_.size() == periodic_.size() &&
                         std::ranges::none_of(players_, &std::vector<Rank>::empty));

    const std::vector<std::int64_t> cells = next_within(lists, {-1, std::max<Rank>(roles, 2)});
    const auto width = std::ssize(sides_) + 1;
    Lists::require_whole(std::ssize(cells) % width == 0);
    for (auto row = cells.begin(); row != cells.end(); row += width) {
        routes_.push_back({*row, {row + 1, row + width}});
        Lists::require_whole(*row < roles);
    }

    const std::span<const std::int64_t> families = lists.next();
    families_.assign(families.begin(), families.end());
    for (const std::int64_t partition : families_) {
        if (partition == std::ssize(partitions_)) partitions_.push_back(partition_from(lists));
        Lists::require_whole(Ranks{0, std::ssize(partitions_)}.contains(partition));
    }
}

Seating::Partition Seating::partition_from(Lists& lists) const {
    Partition partition{.starts = next_within(lists, {0, ranks() + 1}),
                        .members = next_within(lists, {0, ranks()}),
                        .seats = {}};
    const auto& [starts, members, seats] = partition;
    Lists::require_whole(!starts.empty() && starts.front() == 0 && std::ranges::is_sorted(starts) &&
                         starts.back() == std::ssize(members));
    for (const Rank member : members) partition.seats.emplace_back(member, std::ssize(seats));
    std::ranges::sort(partition.seats);
    return partition;
}

Rank Seating::peer(Rank rank, std::int64_t route) const {
    const auto& [role, steps] = routes_[static_cast<std::size_t>(route)];
    const Rank from = role == nobody ? rank : copies_[static_cast<std::size_t>(rank)];
    Rank to = from;
    Rank stride = 1;
    for (std::size_t axis = 0; axis < sides_.size(); stride *= sides_[axis++]) {
        if (steps[axis] == 0) continue;
        const Rank side = sides_[axis];
        const Rank here = from / stride % side;
        const Rank there = here + steps[axis];
        if (periodic_[axis] == 0 && !Ranks{0, side}.contains(there)) return nobody;
        to += (((there + side) % side) - here) * stride;
    }
    if (role == nobody) return to < ranks() ? to : nobody;
    const std::vector<Rank>& players = players_of(role);
    return to < std::ssize(players) ? players[static_cast<std::size_t>(to)] : nobody;
}

Seating::Team Seating::team(Rank rank, std::int64_t family) const {
    const auto& [starts, members, seats] =
        partitions_[static_cast<std::size_t>(families_[static_cast<std::size_t>(family)])];
    const auto seat = std::ranges::lower_bound(seats, std::pair<Rank, std::int64_t>(rank, 0));
    if (seat == seats.end() || seat->first != rank) return {};
    const auto end = std::ranges::upper_bound(starts, seat->second);
    const std::int64_t begin = *std::prev(end);
    return {{members.begin() + begin, members.begin() + *end}, seat->second - begin};
}

}  // namespace detour
