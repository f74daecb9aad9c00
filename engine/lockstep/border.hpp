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
///
/// A round with more mail than the post likes goes in parts. The last part is read in its bags, and
/// the others land in memory that the caller lends, so that the bags stay small.
class Border {
  public:
    explicit Border(Post& post) : post_(&post), ranks_(post.cut().of(post.here())) {}

    /// Once a round is sent. False if no shard has a message for another. A stamp that lands is
    /// put in its receiver's place in `landing`, which must keep it until that rank has received.
    bool carry(const PricedRound& round, bool kept, Stamps stamps, Stamps landing);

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

    /// Batches on their way out. The stamps lie in the place of their `from`, which is either the
    /// sender or the receiver, and go to the shard of their `to`.
    struct Queue {
        std::span<const Batch> batches;
        Stamps stamps;
        Rank Batch::* from;
        Rank Batch::* to;
        Rank gone = 0;  ///< Of the first batch.
    };

    /// A shard's bid.
    enum Load : std::uint8_t { more_to_come, last_part, no_mail };

    /// What the first iteration has shown of a round.
    struct Lesson {
        bool crosses = true;  ///< For any shard.
        std::optional<std::vector<Batch>> leaving;
    };

    [[nodiscard]] bool stays_within(const Exchange& exchange) const;
    [[nodiscard]] std::vector<Batch> leaving(const PricedRound& round) const;
    bool exchange(std::span<const Batch> batches, Stamps stamps, Stamps landing);

    /// Fills the bags up from the queue, exchanges them, and returns the least of all bids.
    Load send_part(Queue& queue);

    template <class Visit>
    void for_each_batch(const Visit& visit);

    Post* post_;
    Ranks ranks_;
    std::vector<Arrival> arrived_;  ///< By exchange, and then by receiver.
    std::vector<Batch> landed_;
    Stamps landing_;
    std::map<const PricedRound*, Lesson> lessons_;
    Rank batches_kept_ = 0;
};

}  // namespace detour
