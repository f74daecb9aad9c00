#pragma once

#include <map>
#include <span>
#include <vector>

#include "engine/lockstep/priced_rounds.hpp"
#include "engine/shards/post.hpp"

namespace detour {

/// A time for each message of a round that some consecutive ranks send.
struct Stamps {
    Picoseconds* first = nullptr;
    Ranks senders;

    [[nodiscard]] Picoseconds* of(std::size_t exchange, Rank sender) const {
        return first + (static_cast<Rank>(exchange) * senders.count()) + (sender - senders.begin);
    }
};

/// Carries the stamps of the messages that leave a shard. All shards make the same calls.
class Border {
  public:
    explicit Border(Post& post) : post_(&post), ranks_(post.cut().of(post.here())) {}

    /// Once a round is sent. False if no shard has a message for another.
    bool carry(const PricedRound& round, bool kept, Stamps stamps);

    /// Once that round is received: takes its large messages' new stamps back to their senders.
    void carry_back(const PricedRound& round, Stamps stamps);

    /// Visits what has come for some receivers, as a first receiver and the stamps from it on.
    template <class Visit>
    void for_each_arrival(std::size_t exchange, Ranks receivers, const Visit& visit) const {
        const std::pair key(exchange, receivers.begin);
        auto at = std::ranges::upper_bound(arrived_, key, {}, [](const Arrival& arrival) {
            return std::pair(arrival.exchange, arrival.receivers.end);
        });
        for (; at != arrived_.end() && at->exchange == exchange; ++at) {
            const Ranks some = at->receivers.within(receivers);
            if (some.count() == 0) return;
            visit(some.begin, std::span(at->stamps + (some.begin - at->receivers.begin),
                                        static_cast<std::size_t>(some.count())));
        }
    }

  private:
    /// Messages from consecutive senders to consecutive ranks of one other shard. In a bag their
    /// stamps follow it.
    struct Batch {
        std::size_t exchange;
        Rank sender;
        Rank receiver;
        Rank count;
    };

    struct Arrival {
        std::size_t exchange;
        Ranks receivers;
        Picoseconds* stamps;
    };

    /// What the first iteration has shown of a round.
    struct Lesson {
        bool crosses = true;  ///< For any shard.
        std::optional<std::vector<Batch>> leaving;
    };

    [[nodiscard]] bool stays_within(const Exchange& exchange) const;
    [[nodiscard]] std::vector<Batch> leaving(const PricedRound& round) const;
    bool exchange(std::span<const Batch> batches, Stamps stamps);

    template <class Visit>
    void for_each_batch(const Visit& visit);

    Post* post_;
    Ranks ranks_;
    std::vector<Arrival> arrived_;  ///< By exchange, and then by receiver.
    std::map<const PricedRound*, Lesson> lessons_;
    Rank batches_kept_ = 0;
};

}  // namespace detour
