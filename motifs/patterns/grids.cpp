#include "motifs/patterns/grids.hpp"

#include <cmath>
#include <string>

#include "motifs/patterns/sparse.hpp"

namespace detour {
namespace {

using Offset = std::array<int, 3>;

/// The largest divisor that is at most the `degree`-th root.
Rank divisor_near_root(Rank number, std::int64_t degree) {
    auto divisor = static_cast<Rank>(std::pow(number, 1.0 / static_cast<double>(degree)) + 1e-6);
    while (number % divisor != 0) --divisor;
    return divisor;
}

Rank moved(Rank coordinate, int by, Rank side, bool periodic) {
    const Rank to = coordinate + by;
    if (to >= 0 && to < side) return to;
    return periodic ? (to + side) % side : nobody;
}

/// Works row by row, so that a rank costs no division.
Exchange::Peers neighbours(const Halo& halo, Offset offset) {
    return
        [shape = halo.shape, periodic = halo.periodic, offset](Rank rank, std::span<Rank> peers) {
            const auto [nx, ny, nz] = shape;
            while (!peers.empty()) {
                const Rank x = rank % nx;
                const Rank y = moved(rank / nx % ny, offset[1], ny, periodic);
                const Rank z = moved(rank / nx / ny, offset[2], nz, periodic);
                const std::span<Rank> row =
                    peers.first(std::min(peers.size(), static_cast<std::size_t>(nx - x)));
                if (y == nobody || z == nobody) {
                    std::ranges::fill(row, nobody);
                } else {
                    const Rank start = ((z * ny) + y) * nx;
                    Rank peer = start + x + offset[0];
                    for (Rank& each : row) each = peer++;
                    for (Rank* end : {&row.front(), &row.back()}) {
                        const Rank to = moved(x + (end - row.data()), offset[0], nx, periodic);
                        *end = to == nobody ? nobody : start + to;
                    }
                }
                rank += std::ssize(row);
                peers = peers.subspan(row.size());
            }
        };
}

/// Each rank sends to its neighbour at that offset.
Exchange across(const Halo& halo, Offset offset, Bytes size) {
    const auto [nx, ny, nz] = halo.shape;
    const Ranks all{0, nx * ny * nz};
    // A step along one axis is at least that axis's stride long, less the steps along faster ones.
    const Rank in_plane = (offset[0] != 0 ? nx - 1 : 0) + (offset[1] != 0 ? nx * (ny - 1) : 0);
    return {.senders = all,
            .receivers = all,
            .size = size,
            .targets = neighbours(halo, offset),
            .sources = neighbours(halo, {-offset[0], -offset[1], -offset[2]}),
            .all_take_part = halo.periodic,
            .nearest = offset[2] != 0                     ? (nx * ny) - in_plane
                       : offset[1] != 0 && offset[0] == 0 ? nx
                                                          : 0};
}

}  // namespace

Shape grid_of(Rank ranks, std::int64_t dimensions, const std::vector<std::int64_t>& given) {
    require(dimensions >= 1 && dimensions <= 3 && std::ssize(given) <= dimensions,
            "shape: a grid has 1 to 3 dimensions, and one side for each. Correct it.");
    Shape shape{1, 1, 1};
    if (given.empty()) {
        for (Rank left = ranks, axis = dimensions; axis > 0; --axis) {
            left /= shape.at(static_cast<std::size_t>(axis) - 1) = divisor_near_root(left, axis);
        }
        return shape;
    }
    std::ranges::copy(given, shape.begin());
    Rank left = ranks;
    for (const Rank side : shape) left = side > 0 && left % side == 0 ? left / side : 0;
    require(left == 1, "shape: its sides do not multiply to the " + std::to_string(ranks) +
                           " ranks. Change it, or leave it out to have it fitted.");
    return shape;
}

Pattern exchange_halos(const Halo& halo) {
    std::vector<Round> rounds(3);
    for (int code = 0; code < 27; ++code) {
        const Offset offset{(code % 3) - 1, (code / 3 % 3) - 1, (code / 9) - 1};
        std::size_t crossed = 0;
        std::size_t last_axis = 0;
        bool exists = true;
        for (std::size_t axis = 0; axis < 3; ++axis) {
            if (offset.at(axis) == 0) continue;
            ++crossed;
            last_axis = axis;
            exists = exists && halo.shape.at(axis) > 1;
        }
        if (!exists || crossed == 0 || (crossed > 1 && !halo.corners)) continue;
        rounds[halo.staged ? last_axis : 0].push_back(
            across(halo, offset, halo.sizes.at(crossed - 1)));
    }
    std::erase_if(rounds, [](const Round& round) { return round.empty(); });
    return pattern_of(std::move(rounds));
}

Round Wavefront::downstream() const {
    const Halo grid{.shape = shape, .periodic = false};
    return {across(grid, {1, 0, 0}, size), across(grid, {0, 1, 0}, size)};
}

Rank Wavefront::neighbour(Rank rank, std::int64_t octant, std::size_t axis, int way) const {
    // With eight octants, the two directions along z share a corner and follow each other.
    const std::int64_t corner = (octants == 8 ? octant / 2 : octant) % 4;
    const int by = ((axis == 0 ? corner / 2 : corner % 2) == 0 ? 1 : -1) * way;
    const Rank coordinate = axis == 0 ? rank % shape[0] : rank / shape[0];
    if (moved(coordinate, by, shape.at(axis), false) == nobody) return nobody;
    return rank + (axis == 0 ? by : by * shape[0]);
}

Rank Grouping::per_node(Rank ranks_per_node) const {
    if (ranks_per_node % stride != 0) return 1;
    const Rank room = ranks_per_node / stride;
    return size % room == 0 || room % size == 0 ? std::min(size, room) : 1;
}

Pattern in_groups(const Pattern& pattern, const Grouping& grouping, const Rooting& rooting,
                  Rank ranks) {
    const auto [size, stride, count] = grouping;
    if (size == ranks && rooting.root == 0) return pattern;
    const Ranks all{0, std::min((count + stride - 1) / stride * size * stride, ranks)};
    const auto widened = [=](Exchange inner, Rank (Exchange::*peer_of)(Rank) const) {
        return [=, inner = std::move(inner)](Rank rank) {
            const Rank row = rank / grouping.stride;
            const Rank group = (row / grouping.size * grouping.stride) + (rank % grouping.stride);
            const Rank member = row % grouping.size;
            const Rank peer = (inner.*peer_of)(rooting.place_of(member));
            if (group >= grouping.count || peer == nobody) return nobody;
            return rank + ((rooting.rank_at(peer) - member) * grouping.stride);
        };
    };
    const auto side_by_side = [=](const Exchange& inner) {
        std::vector<Link> links;
        inner.for_each_send(inner.senders, [&](Link link) {
            for (Rank group = 0; group < grouping.stride; ++group) {
                links.push_back({(rooting.rank_at(link.rank) * grouping.stride) + group,
                                 (rooting.rank_at(link.peer) * grouping.stride) + group});
            }
        });
        return tiled(std::move(links), grouping.size * grouping.stride, all.end, inner.size);
    };
    // A tree's few messages are listed once, so that its rounds need not ask every rank.
    const bool lists = count % stride == 0 && pattern.rounds > 0 && pattern.rounds <= 64 &&
                       size * stride <= Rank{1} << 20 && pattern.round(0).front().sends;
    const Pattern grouped = each_exchange(pattern, [=](const Exchange& inner) {
        Exchange outer = lists && inner.sends
                             ? side_by_side(inner)
                             : exchange(all, widened(inner, &Exchange::target), all,
                                        widened(inner, &Exchange::source), inner.size);
        outer.traffic = inner.traffic;
        return outer;
    });
    return lists ? made_once(grouped) : grouped;
}

}  // namespace detour
