#pragma once

#include <vector>

#include "core/random.hpp"
#include "network/network.hpp"

namespace detour {

/// Adds the network's latency noise to each rank's messages, in the order in which it sends them.
class Jitter {
  public:
    Jitter(const Network& network, Rank ranks, std::uint64_t seed)
        : samples_(network.extra_latencies),
          key_(seed, Purpose::latency),
          sent_(samples_.empty() ? 0 : static_cast<std::size_t>(ranks)) {}

    [[nodiscard]] bool present() const { return !sent_.empty(); }

    Picoseconds next(Rank sender) {
        if (!present()) return 0;
        const std::int64_t count = sent_[static_cast<std::size_t>(sender)]++;
        return samples_[static_cast<std::size_t>(
            key_.child(sender).below(count, std::ssize(samples_)))];
    }

  private:
    std::vector<Picoseconds> samples_;
    RandomKey key_;
    std::vector<std::int64_t> sent_;
};

}  // namespace detour
