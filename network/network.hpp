#pragma once

#include <vector>

#include "network/message_cost.hpp"
#include "network/path.hpp"

namespace detour {

/// The embedded engine's network, which Python calls a Fabric. LogGOPS is the case of one size
/// class `between`, and nothing else.
struct Network {
    Path between;
    Path within;         ///< If it is empty, messages within a node go `between` too.
    Path extra_between;  ///< What a collective's message costs on top.
    Path extra_within;
    double nic_byte = 0;     ///< The picoseconds that a node's NICs together take for a byte.
    double nic_message = 0;  ///< And for a message.
    double memory_byte = 0;  ///< Those that its memory takes to copy a byte.
    double reduction = 0;    ///< Those that a core takes to combine a byte with its own data.
    Bytes S = 65535;
    Rank ranks_per_node = 1;
    std::vector<Picoseconds> extra_latencies;  ///< Each message between nodes takes one, at random.

    /// Whether a rule of large_messages.hpp applies.
    [[nodiscard]] bool is_large(Bytes size) const { return size > S; }

    /// Whether any message is `near`.
    [[nodiscard]] bool has_near() const { return !within.empty() && ranks_per_node > 1; }

    /// Whether a message takes the path within a node.
    [[nodiscard]] bool near(Rank sender, Rank receiver) const {
        return has_near() && sender / ranks_per_node == receiver / ranks_per_node;
    }

    /// Whether a message's `Crowd` can change its cost.
    [[nodiscard]] bool is_shared() const {
        return has_near() && (nic_byte > 0 || nic_message > 0 || memory_byte > 0);
    }

    [[nodiscard]] MessageCost cost(Bytes size, bool near, const Traffic& traffic) const;

    /// Whether messages are `queued`. LogGOPS has no NICs, and keeps its own rules.
    [[nodiscard]] bool queues() const { return nic_byte > 0; }
};

/// The costs of the last messages, for an engine that handles events in the order of time. That
/// overlaps sends and arrivals by itself, so these are never `queued`.
class CostCache {
  public:
    explicit CostCache(const Network& network) : network_(&network) {}

    const MessageCost& of(Bytes size, bool near, const Traffic& traffic) {
        Entry& last = near ? near_ : far_;
        if (size != last.size || traffic != last.traffic) {
            last = {size, traffic, network_->cost(size, near, traffic)};
            last.cost.queued = false;
        }
        return last.cost;
    }

  private:
    struct Entry {
        Bytes size = -1;
        Traffic traffic;
        MessageCost cost;
    };

    const Network* network_;
    Entry near_;
    Entry far_;
};

}  // namespace detour
