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
/// instructions to at most `most_lanes` consecutive ranks at a time.
///
/// Rounds alternate between two sides of the message buffers, so that one thread may send the
/// next round's messages while another still reads the last round's.
class MachineState {
  public:
    MachineState(Rank ranks, const PricedRounds& needs, const Setting& setting);

    void compute(Ranks ranks, const Duration& duration, const Parallel& how, RandomKey key,
                 std::int64_t iteration, Share share);
    void post(Ranks ranks, const PricedRound& round, int side);
    void send(Ranks ranks, const PricedRound& round, int side);
    void receive(Ranks ranks, const PricedRound& round, int side);

    /// Waits until the round's large messages are matched. All must have been received.
    void complete(Ranks ranks, const PricedRound& round, int side);

    std::vector<Picoseconds> clock;
    Cores cores;

  private:
    /// Room for what a step needs to know of its lanes.
    struct Peers {
        std::array<Rank, most_lanes> ranks;
        std::array<Mask, most_lanes> is_near;
        std::array<std::uint16_t, most_lanes> listed;
    };

    Lanes lanes(Ranks ranks);
    Lanes lanes(Ranks ranks, std::vector<Picoseconds>& port);
    void take_step(Ranks ranks, const Lanes& lanes, Activity activity, std::int64_t thread = 0);

    /// Ends the work of the lanes that met a detour.
    void correct(Ranks ranks, const Lanes& lanes, std::span<const std::uint16_t> hit,
                 const Lengths& lengths, Activity activity, std::int64_t thread);

    /// Tells a step which of its lanes take part, and which of those stay within their node. It
    /// writes their peers if that takes them, or if they are `wanted`. False if none takes part.
    bool find_peers(Ranks ranks, const PricedExchange& exchange, bool sending, bool wanted,
                    Lanes& step, Peers& peers) const;

    /// Tells the timeline of the messages that a step has just sent or received.
    void note_messages(Ranks ranks, const PricedExchange& exchange, const Lanes& step,
                       Activity activity);

    /// Every thread of these ranks does this work, and then waits for its rank's others.
    void fork_and_join(Ranks ranks, Picoseconds work);
    void send_to(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender);
    void receive_from(Ranks ranks, const PricedExchange& exchange, Picoseconds* by_sender);
    Picoseconds* messages(std::size_t exchange, int side);

    Rank per_node_;
    std::vector<Rank> seats_;  ///< The places in their nodes of the first ranks.
    Jitter jitter_;
    std::vector<Picoseconds> send_port_;
    std::vector<Picoseconds> receive_port_;
    std::vector<Picoseconds> posted_;  ///< When each rank began its round, if that matters.
    /// By sender: when its message arrives, and for a large one later when it was matched.
    std::vector<Picoseconds> messages_;
};

}  // namespace detour
