#pragma once

#include "engine/events/courier.hpp"
#include "engine/events/prices.hpp"
#include "engine/replay/ready_set.hpp"
#include "engine/shards/job.hpp"
#include "network/endpoint.hpp"
#include "network/jitter.hpp"

namespace detour {

/// A rank that plays a role, and the moments from which its CPU and its ports are free.
struct Player {
    Rank rank = 0;
    Picoseconds cpu = 0;
    Picoseconds send_port = 0;
    Picoseconds receive_port = 0;
};

/// What a shard's messages and collectives share.
struct Stage {
    explicit Stage(const Shard& shard)
        : network(shard.setting.network),
          own(shard.ranks),
          cores(shard.cores),
          notes(cores.records()),
          jitter(network, own.begin, own.count(), cores.model().spec().seed),
          courier(shard.post, 8192),
          ready(count()) {}

    [[nodiscard]] std::size_t count() const { return static_cast<std::size_t>(own.count()); }

    /// `count()` or more for a rank of another shard.
    [[nodiscard]] std::size_t place_of(Rank rank) const {
        return static_cast<std::size_t>(rank - own.begin);
    }

    /// Returns when the first byte arrives.
    [[gnu::always_inline]] Picoseconds send(Player& player, const Price& price, Rank peer,
                                            std::int64_t label) {
        Endpoint sender{player.cpu, player.send_port};
        const Picoseconds leaves =
            notes ? send_noted(sender, player.cpu, price.cost, cores, player.rank,
                               {peer, price.size, label})
                  : sender.send(player.cpu, price.cost, on_core(cores, player.rank));
        return within_limit(later(leaves, price.cost.latency)) +
               (price.near ? 0 : jitter.next(player.rank));
    }

    [[gnu::always_inline]] void receive(Player& player, Picoseconds arrival, const Price& price,
                                        Rank peer, std::int64_t label) {
        Endpoint receiver{player.cpu, player.receive_port};
        player.cpu = notes ? receive_noted(receiver, arrival, price.cost, cores, player.rank,
                                           {peer, price.size, label})
                           : receiver.receive(arrival, price.cost, on_core(cores, player.rank));
    }

    const Network& network;
    Ranks own;
    Cores& cores;
    bool notes;
    Jitter jitter;
    Courier courier;
    ReadySet ready;
};

}  // namespace detour
