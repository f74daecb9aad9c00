#pragma once

#include <array>
#include <vector>

#include "engine/lockstep/kernels.hpp"
#include "engine/outcome.hpp"
#include "motifs/patterns/program.hpp"
#include "network/jitter.hpp"
#include "network/large_messages.hpp"
#include "node/computation.hpp"

namespace detour {

/// What a program needs of the state, found by looking through its rounds.
struct Needs {
    Needs(const Program& program, const LogGOPS& network);

    std::size_t exchanges = 0;  ///< The most in any round.
    std::int64_t rounds = 0;    ///< In one iteration.
    bool send_port = false;     ///< Whether a port can ever be the last thing to come free.
    bool receive_port = false;
};

/// All ranks' clocks, ports and messages under way, and `Endpoint`'s rules, applied by vector
/// instructions to at most `most_lanes` consecutive ranks at a time.
///
/// Rounds alternate between two sides of the message buffers, so that one thread may send the
/// next round's messages while another still reads the last round's.
class MachineState {
  public:
    MachineState(Rank ranks, const Needs& needs, const Setting& setting);

    void compute(Ranks ranks, const Duration& duration, const Parallel& how, RandomKey key,
                 std::int64_t iteration, Share share);
    void send(Ranks ranks, const Round& round, int side);
    void receive(Ranks ranks, const Round& round, int side);

    /// Waits until the round's large messages are matched. All must have been received.
    void complete(Ranks ranks, const Round& round, int side);

    [[nodiscard]] bool has_large(const Round& round) const;

    std::vector<Picoseconds> clock;
    Cores cores;

  private:
    using Peers = std::array<Rank, most_lanes>;

    Lanes lanes(Ranks ranks);
    Lanes lanes(Ranks ranks, std::vector<Picoseconds>& port, Picoseconds gap);
    void take_step(Ranks ranks, const Lanes& lanes, Activity activity, std::int64_t thread = 0);

    /// Every thread of these ranks does this work, and then waits for its rank's others.
    void fork_and_join(Ranks ranks, Picoseconds work);
    void receive_from(Ranks ranks, const Exchange& exchange, Picoseconds* by_sender);
    Picoseconds* messages(std::size_t exchange, int side);

    LogGOPS network_;
    Jitter jitter_;
    std::vector<Picoseconds> send_port_;
    std::vector<Picoseconds> receive_port_;
    /// By sender: when its message arrives, and for a large one later when it was matched.
    std::vector<Picoseconds> messages_;
};

}  // namespace detour
