#include "motifs/patterns/sparse.hpp"

#include <array>
#include <memory>

namespace detour {
namespace {

Exchange::Peers peers_from(Exchange::List list) {
    return [list = std::move(list)](Rank first, std::span<Rank> peers) {
        std::ranges::fill(peers, nobody);
        const Ranks all{first, first + std::ssize(peers)};
        std::array<std::uint16_t, most_listed> places;
        for (Rank begin = first; begin < all.end; begin += most_listed)
            list(all.within({begin, begin + most_listed}), places.data(),
                 peers.data() + (begin - first));
    };
}

Exchange listed(Ranks senders, const Exchange::List& sends, Ranks receivers,
                const Exchange::List& receives, Bytes size) {
    return {.senders = senders,
            .receivers = receivers,
            .size = size,
            .targets = peers_from(sends),
            .sources = peers_from(receives),
            .sends = sends,
            .receives = receives};
}

Exchange::List repeated(std::vector<Link> links, Rank period, Rank ranks) {
    std::ranges::sort(links, {}, &Link::rank);
    const auto shared = std::make_shared<const std::vector<Link>>(std::move(links));
    return [=](Ranks asked, std::uint16_t* places, Rank* peers) {
        const std::span<const Link> tile = *shared;
        const Rank step = period;
        const Rank end = ranks;
        std::size_t count = 0;
        Rank start = asked.begin / step * step;
        auto link = std::ranges::lower_bound(tile, asked.begin - start, {}, &Link::rank);
        for (; start < asked.end; start += step, link = tile.begin()) {
            for (; link != tile.end() && start + link->rank < asked.end; ++link) {
                const Rank place = start + link->rank - asked.begin;
                if (start + link->peer >= end) continue;
                peers[place] = start + link->peer;
                places[count++] = static_cast<std::uint16_t>(place);
            }
        }
        return count;
    };
}

Exchange::List spaced(const Exchange::Peers& of_nodes, Ranks nodes, Rank per_node) {
    return [=](Ranks asked, std::uint16_t* places, Rank* peers) {
        const Rank step = per_node;
        const Ranks led =
            nodes.within({(asked.begin + step - 1) / step, (asked.end + step - 1) / step});
        std::array<Rank, most_listed> room;
        const auto others = std::span(room).first(static_cast<std::size_t>(led.count()));
        if (!others.empty()) of_nodes(led.begin, others);
        std::size_t count = 0;
        for (Rank place = (led.begin * step) - asked.begin; const Rank other : others) {
            if (other != nobody) {
                peers[place] = other * step;
                places[count++] = static_cast<std::uint16_t>(place);
            }
            place += step;
        }
        return count;
    };
}

}  // namespace

Exchange tiled(std::vector<Link> links, Rank period, Rank ranks, Bytes size) {
    std::vector<Link> back = links;
    for (Link& link : back) std::swap(link.rank, link.peer);
    Exchange all = listed({0, ranks}, repeated(std::move(links), period, ranks), {0, ranks},
                          repeated(std::move(back), period, ranks), size);
    all.block = period;
    return all;
}

Pattern on_each_node(const Pattern& pattern, Rank per_node, Rank ranks) {
    return each_exchange(pattern, [=](const Exchange& inner) {
        std::vector<Link> links;
        inner.for_each_send(inner.senders, [&](Link link) { links.push_back(link); });
        Exchange outer = tiled(std::move(links), per_node, ranks, inner.size);
        outer.traffic = inner.traffic;
        return outer;
    });
}

Pattern among_leaders(const Pattern& pattern, Rank per_node) {
    return each_exchange(pattern, [=](const Exchange& inner) {
        const auto leaders = [=](Ranks nodes) {
            return Ranks{nodes.begin * per_node, ((nodes.end - 1) * per_node) + 1};
        };
        Exchange outer = listed(
            leaders(inner.senders), spaced(inner.targets, inner.senders, per_node),
            leaders(inner.receivers), spaced(inner.sources, inner.receivers, per_node), inner.size);
        outer.traffic = inner.traffic;
        outer.nearest = per_node;
        return outer;
    });
}

}  // namespace detour
