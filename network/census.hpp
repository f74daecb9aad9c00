#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "network/message_cost.hpp"

namespace detour {

/// Finds the `Crowd` of some messages that are under way together.
class Census {
  public:
    /// On a larger machine only so many ranks are counted. The others do much the same.
    static constexpr Rank most_ranks = Rank{1} << 18;

    /// What a rank sends, or what it receives.
    struct Load {
        double bytes = 0;
        double messages = 0;
        double copied = 0;

        void send(bool near, double size, double count = 1) {
            if (near) return;
            bytes += size;
            messages += count;
        }

        void receive(bool near, double size, double count = 1) {
            send(near, size, count);
            if (near) copied += size;
        }
    };

    explicit Census(Rank ranks_per_node) : per_node_(static_cast<std::size_t>(ranks_per_node)) {}

    /// The loads of consecutive ranks, from the first of a node on.
    void add(std::span<const Load> loads) {
        for (std::size_t first = 0; first < loads.size(); first += per_node_) {
            Load sum;
            for (const Load& load :
                 loads.subspan(first, std::min(per_node_, loads.size() - first))) {
                sum = {sum.bytes + load.bytes, sum.messages + load.messages,
                       sum.copied + load.copied};
                raise(busiest_rank_, load);
            }
            raise(busiest_node_, sum);
        }
    }

    [[nodiscard]] Crowd crowd() const {
        const auto ratio = [this](double Load::* part) {
            const double own = busiest_rank_.*part;
            return own > 0 ? static_cast<float>(busiest_node_.*part / own) : 1;
        };
        return {ratio(&Load::bytes), ratio(&Load::messages), ratio(&Load::copied)};
    }

  private:
    static void raise(Load& most, const Load& load) {
        most = {std::max(most.bytes, load.bytes), std::max(most.messages, load.messages),
                std::max(most.copied, load.copied)};
    }

    std::size_t per_node_;
    Load busiest_rank_;
    Load busiest_node_;
};

/// The same for messages that come in any order, as those of a trace or of a GOAL schedule do.
class RunCensus {
  public:
    RunCensus(Rank ranks, Rank ranks_per_node)
        : per_node_(ranks_per_node), sent_(static_cast<std::size_t>(ranks)), received_(sent_) {}

    /// `count` messages with `size` bytes in all.
    void add(Rank sender, Rank receiver, double size, double count) {
        const bool near = sender / per_node_ == receiver / per_node_;
        sent_[static_cast<std::size_t>(sender)].send(near, size, count);
        received_[static_cast<std::size_t>(receiver)].receive(near, size, count);
    }

    [[nodiscard]] Crowd crowd() const {
        Census census(per_node_);
        census.add(sent_);
        census.add(received_);
        return census.crowd();
    }

  private:
    Rank per_node_;
    std::vector<Census::Load> sent_;
    std::vector<Census::Load> received_;
};

}  // namespace detour
