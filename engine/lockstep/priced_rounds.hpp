#pragma once

#include <memory>
#include <vector>

#include "engine/lockstep/kernels.hpp"
#include "motifs/patterns/program.hpp"
#include "network/network.hpp"

namespace detour {

/// An exchange, with what its messages cost between nodes and within one.
struct PricedExchange : Exchange {
    PricedExchange(Exchange exchange, const Network& network);

    MessageCost usual;  ///< Between nodes, unless all its messages stay within them.
    MessageCost near;
    bool is_large;
    bool all_near;
    bool mixed;  ///< Whether some messages may cost `near`, and others `usual`.
    /// If all nodes are alike: for the ranks from a node's first on, all ones where the peer is on
    /// the same node. That is enough for `most_lanes` ranks from any place in a node.
    std::vector<Mask> near_targets;
    std::vector<Mask> near_sources;
};

using PricedRound = std::vector<PricedExchange>;

/// A program's rounds on one network, and what they need of the machine's state. As many as take
/// little memory are made once, and the others in each iteration.
class PricedRounds {
  public:
    PricedRounds(const Program& program, const Network& network);

    [[nodiscard]] std::shared_ptr<const PricedRound> of(std::size_t phase, std::int64_t k) const;

    /// Whether `of` gives the same object each time.
    [[nodiscard]] bool keeps(std::size_t phase, std::int64_t k) const {
        return k < std::ssize(kept_[phase]);
    }

    std::size_t exchanges = 0;  ///< The most in any round.
    std::int64_t rounds = 0;    ///< In one iteration.
    bool send_port = false;     ///< Whether a port can ever be the last thing to come free.
    bool receive_port = false;
    bool scripts = false;  ///< Whether a phase has no rounds, and runs as scripts.
    bool posts = false;    ///< Whether any message waits for its receive to be posted.

  private:
    const Program* program_;
    const Network* network_;
    std::vector<std::vector<std::shared_ptr<const PricedRound>>> kept_;  ///< By phase.
};

}  // namespace detour
