#include "motifs/patterns/sparse.hpp"

#include <array>
#include <memory>

namespace detour {
namespace {

Exchange::Peers peers_from(Exchange::List list) {
    return [list = std::move(list)](Rank first, std::span<Rank> peers) {
        std::ranges::fill(peers, nobody);
        const Ranks all{first, first + std::ssize(peers)};
        std::array<Link, most_listed> links;
        for (Rank begin = first; begin < all.end; begin += most_listed) {
            const std::size_t count = list(all.within({begin, begin + most_listed}), links.data());
            for (const auto [rank, peer] : std::span(links).first(count))
                peers[static_cast<std::size_t>(rank - first)] = peer;
        }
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
    return [=, tile = std::make_shared<const std::vector<Link>>(std::move(links))](Ranks asked,
                                                                                   Link* found) {
        std::size_t count = 0;
        Rank start = asked.begin / period * period;
        auto link = std::ranges::lower_bound(*tile, asked.begin - start, {}, &Link::rank);
        for (; start < asked.end; start += period, link = tile->begin()) {
            for (; link != tile->end() && start + link->rank < asked.end; ++link) {
                if (start + link->peer < ranks)
                    found[count++] = {start + link->rank, start + link->peer};
            }
        }
        return count;
    };
}

Exchange::List spaced(Exchange::Peers of_nodes, Ranks nodes, Rank per_node) {
    return [=, of_nodes = std::move(of_nodes)](Ranks asked, Link* found) {
        const Ranks led = nodes.within(
            {(asked.begin + per_node - 1) / per_node, (asked.end + per_node - 1) / per_node});
        std::array<Rank, most_listed> room;
        const auto peers = std::span(room).first(static_cast<std::size_t>(led.count()));
        if (!peers.empty()) of_nodes(led.begin, peers);
        std::size_t count = 0;
        for (Rank node = led.begin; const Rank peer : peers) {
            if (peer != nobody) found[count++] = {node * per_node, peer * per_node};
            ++node;
        }
        return count;
    };
}

}  // namespace

Exchange tiled(std::vector<Link> links, Rank period, Rank ranks, Bytes size) {
    std::vector<Link> back = links;
    for (Link& link : back) std::swap(link.rank, link.peer);
    return listed({0, ranks}, repeated(std::move(links), period, ranks), {0, ranks},
                  repeated(std::move(back), period, ranks), size);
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
