#pragma once

#include <vector>

#include "core/random.hpp"
#include "network/network.hpp"

namespace detour {

/// Adds the network's latency noise to the messages of some consecutive ranks, in the order in
/// which each sends them.
class Jitter {
  public:
    Jitter(const Network& network, Rank first, Rank count, std::uint64_t seed)
        : samples_(network.extra_latencies),
          key_(seed, Purpose::latency),
          first_(first),
          sent_(samples_.empty() ? 0 : static_cast<std::size_t>(count)) {}

    [[nodiscard]] bool present() const { return !sent_.empty(); }

    Picoseconds next(Rank sender) {
        if (!present()) return 0;
        const std::int64_t count = sent_[static_cast<std::size_t>(sender - first_)]++;
        return samples_[static_cast<std::size_t>(
            key_.child(sender).below(count, std::ssize(samples_)))];
    }

  private:
    std::vector<Picoseconds> samples_;
    RandomKey key_;
    Rank first_;
    std::vector<std::int64_t> sent_;
};

}  // namespace detour
