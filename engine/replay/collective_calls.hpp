#pragma once

#include "engine/replay/itineraries.hpp"
#include "engine/replay/stage.hpp"

namespace detour {

/// Takes a shard's ranks through the rounds of a trace's blocking collectives. Their peers follow
/// from each rank's place in its team and not from its role, so these messages are matched as they
/// come.
class CollectiveCalls {
  public:
    CollectiveCalls(const Replay& replay, const Roles& roles, Stage& stage);

    /// What a message counts for in its sender's turn. Receiving is free, so that a rank with many
    /// senders can keep up with them.
    static constexpr std::int64_t send_as_steps = 4;

    /// Returns the rank's itinerary once it is through. Null if no steps are `left` of its turn, or
    /// if it waits: then it is made ready when it can go on. Either way it must call again with the
    /// same step.
    const Itinerary* call(Player& player, const RoleStep& step, std::int64_t& left);

    void read(Courier::Letter letter, const Bag& bag, std::size_t& place);

    /// The messages that have come, and have no receive yet.
    [[nodiscard]] std::int64_t unmatched() const { return unmatched_; }

  private:
    struct Arrival {
        Picoseconds time = 0;
        const Price* price = nullptr;
        Rank sender = 0;
    };

    /// An arrival on its way to another shard.
    struct Message {
        std::int32_t receiver;
        std::int32_t sender;
        std::int32_t family;
        Traffic traffic;
        Picoseconds time;
        Bytes size;
    };

    /// A large send is complete.
    struct Receipt {
        Rank sender;
        Picoseconds time;
    };

    struct Member {
        Itinerary* itinerary = nullptr;  ///< Null outside a call.
        std::uint32_t next = 0;          ///< The first move of the next round.
        std::int32_t missing = 0;        ///< The round's arrivals and receipts that have not come.
        Picoseconds posted = 0;
        Picoseconds sent = 0;           ///< When the round's sends are complete.
        std::vector<Arrival> arrivals;  ///< For the round's receives.
        Matcher<std::size_t, Arrival> matcher;
    };

    /// Returns the number of its sends.
    std::int64_t begin_round(Player& player, Member& self, std::int32_t family);
    void post(Member& self, Envelope envelope);
    void send(Player& player, Member& self, const Itinerary::Move& move, std::int32_t family);
    void end_round(Player& player, const Member& self, std::int32_t family);
    void deliver(Rank receiver, std::int32_t family, Arrival arrival);
    void match(Member& receiver, std::size_t receive, Arrival arrival);
    void complete(Receipt receipt);

    const TracedCall* calls_;
    Stage* stage_;
    Prices prices_;
    Itineraries itineraries_;
    std::vector<Member> members_;
    std::int64_t unmatched_ = 0;
};

}  // namespace detour
