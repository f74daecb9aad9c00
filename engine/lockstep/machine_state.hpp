#pragma once

#include <array>
#include <vector>

#include "engine/lockstep/kernels.hpp"
#include "engine/lockstep/priced_rounds.hpp"
#include "engine/outcome.hpp"
#include "network/jitter.hpp"
#include "network/large_messages.hpp"
#include "node/computation.hpp"

namespace detour {

/// All ranks' clocks, ports and messages under way, and `Endpoint`'s rules, applied by vector
/// instructions to at most `most_lanes` consecutive ranks at a time. An exchange that lists its few
/// messages goes one by one instead.
///
/// Rounds alternate between two sides of the message buffers, so that one thread may send the
/// next round's messages while another still reads the last round's.
class MachineState {
  public:
    MachineState(Rank ranks, const PricedRounds& needs, const Setting& setting);

    void compute(Ranks ranks, const Duration& duration, const Parallel& how, RandomKey key,
                 std::int64_t iteration, Share share);
    void send(Ranks ranks, const PricedRound& round, int side);
    void receive(Ranks ranks, const PricedRound& round, int side);

    /// Waits until the round's large messages are matched. All must have been received.
    void complete(Ranks ranks, const PricedRound& round, int side);

    std::vector<Picoseconds> clock;
    Cores cores;

  private:
    using Peers = std::array<Rank, most_lanes>;
    using Marks = std::array<std::int8_t, most_lanes>;

    Lanes lanes(Ranks ranks);
    Lanes lanes(Ranks ranks, std::vector<Picoseconds>& port);
    void take_step(Ranks ranks, const Lanes& lanes, Activity activity, std::int64_t thread = 0);

    /// Ends the work of the lanes that met a detour.
    void correct(Ranks ranks, const Lanes& lanes, std::span<const std::uint16_t> hit,
                 const Lengths& lengths, Activity activity, std::int64_t thread);

    /// Which of these ranks have their peers on their own node. `alike` says so if it is not empty.
    const std::int8_t* near_lanes(Ranks ranks, const std::vector<std::int8_t>& alike,
                                  const Peers& peers, Marks& room) const;

    /// Every thread of these ranks does this work, and then waits for its rank's others.
    void fork_and_join(Ranks ranks, Picoseconds work);
    void send_to(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender);
    void send_listed(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender);
    void receive_from(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender);
    void receive_listed(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender);
    [[nodiscard]] bool is_near(const PricedExchange& exchange, Link link, Rank first,
                               const Rank* seats) const;
    [[nodiscard]] const Rank* seats_from(Rank rank) const;
    Picoseconds* messages(std::size_t exchange, int side);

    Rank per_node_;
    std::vector<Rank> seats_;  ///< The places in their nodes of the first ranks.
    Jitter jitter_;
    std::vector<Picoseconds> send_port_;
    std::vector<Picoseconds> receive_port_;
    /// By sender: when its message arrives, and for a large one later when it was matched.
    std::vector<Picoseconds> messages_;
};

}  // namespace detour
