#pragma once

#include <array>
#include <vector>

#include "engine/events/script_shard.hpp"
#include "engine/lockstep/aligned_times.hpp"
#include "engine/lockstep/border.hpp"
#include "engine/lockstep/kernels.hpp"
#include "engine/shards/job.hpp"
#include "network/jitter.hpp"
#include "network/large_messages.hpp"
#include "node/computation.hpp"

namespace detour {

/// A round on its way.
struct Flight {
    const PricedRound& round;
    Stamps stamps;  ///< When each message arrives, and for a large one later when it was matched.
    const Border* border = nullptr;  ///< Has the messages from other shards, if there are any.
};

/// A shard's clocks, ports and messages under way, and `Endpoint`'s rules, applied by vector
/// instructions to at most `most_lanes` consecutive ranks at a time.
class MachineState {
  public:
    MachineState(const Shard& shard, const PricedRounds& needs);

    /// Rounds alternate between two sides, so that one piece of the ranks may send the next round's
    /// messages before another has read the last round's.
    Stamps stamps(int side);

    void compute(Ranks ranks, const Duration& duration, const Parallel& how, RandomKey key,
                 std::int64_t iteration, Share share);
    void post(Ranks ranks, const Flight& flight);
    void send(Ranks ranks, const Flight& flight);
    void receive(Ranks ranks, const Flight& flight);

    /// Waits until the round's large messages are matched. All must have been received.
    void complete(Ranks ranks, const Flight& flight);

    /// A phase that has no rounds, on all the shard's ranks.
    void run(const Scripts& scripts, PartOfRun part) {
        scripts_->run(scripts, {clocks_, send_port_, receive_port_}, part);
    }

    /// The later ranks' follow it.
    Picoseconds* clock(Rank rank) { return &clocks_[index(rank)]; }
    std::vector<Picoseconds> take_clocks() { return clocks_.take(); }

  private:
    /// Room for what a step needs to know of its lanes.
    struct alignas(64) Peers {
        std::array<Rank, most_lanes> ranks;
        std::array<Mask, most_lanes> is_near;
        std::array<std::uint16_t, most_lanes> listed;
    };

    Lanes lanes(Ranks ranks);
    Lanes lanes(Ranks ranks, std::span<Picoseconds> port);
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
    void send_to(Ranks ranks, const PricedExchange& exchange, Picoseconds* stamps);
    void receive_from(Ranks ranks, const Flight& flight, std::size_t number);

    /// The stamps of an exchange's messages to these ranks, if they lie side by side already.
    [[nodiscard]] const Picoseconds* arrivals_in_place(Ranks ranks, const Flight& flight,
                                                       std::size_t number) const;

    /// Holds large messages back until they can come in, and stamps them with when they do.
    void match(Ranks ranks, const Flight& flight, std::size_t number, const Lanes& step,
               const Peers& sources, Picoseconds* arrivals);

    [[nodiscard]] std::size_t index(Rank rank) const {
        return static_cast<std::size_t>(rank - ranks_.begin);
    }

    Ranks ranks_;
    Cores& cores_;
    Rank per_node_;
    std::vector<Rank> seats_;  ///< The places in their nodes of the first ranks.
    Jitter jitter_;
    AlignedTimes clocks_;
    AlignedTimes send_port_;
    AlignedTimes receive_port_;
    std::vector<Picoseconds> posted_;  ///< When each rank began its round, if that matters.
    AlignedTimes stamps_;
    std::unique_ptr<ScriptShard> scripts_;
};

}  // namespace detour
