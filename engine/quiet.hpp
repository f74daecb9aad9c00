// How long communication takes without noise. Fits and predictions ask this of many machines.
#pragma once

#include "motifs/patterns/program.hpp"
#include "network/network.hpp"

namespace detour {

/// When the ranks leave a program's messages, if all begin at 0 and nothing computes.
struct QuietTimes {
    double mean = 0;
    double slowest = 0;
};

/// The engines' result. Where all nodes do the same, it simulates only one.
QuietTimes quiet_times(const Program& program, const Network& network);

/// The kinds of round in a program. They give a rough time on any network in a microsecond or so.
class Outline {
  public:
    Outline(const Program& program, Rank ranks_per_node);

    /// As if each round waited for the slowest rank of the round before.
    [[nodiscard]] double estimate(const Network& network) const;

  private:
    struct Messages {
        Bytes size;
        Traffic traffic;
        bool any_near;
        bool any_far;
        double count;  ///< Of the exchanges in the round that are like this.

        bool operator==(const Messages&) const = default;
    };

    /// Each with how often it comes in a row.
    std::vector<std::pair<std::vector<Messages>, double>> rounds_;
};

/// The time of one iteration's messages, if every round took as long as its longest message.
double chained_communication(const Program& program, const Network& network);

}  // namespace detour
