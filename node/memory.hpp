// The bandwidth of a node's memory, which the work in one domain shares.
#pragma once

#include <vector>

#include "node/core_plan.hpp"

namespace detour {

/// The share of its full pace at which work goes, in parts of `full_speed`.
using Speed = std::int64_t;
inline constexpr Speed full_speed = Speed{1} << 48;

/// The core time that work takes at a speed.
inline Picoseconds at_speed(Picoseconds work, Speed speed) {
    if (speed == full_speed) return work;
    return saturate(((Wide{work} * full_speed) + speed - 1) / speed);
}

/// Cores with one plan.
struct CoreSet {
    CorePlan plan;
    std::vector<std::int64_t> cores;
};

/// Who draws on each domain's memory. It is the same on every node.
class Memory {
  public:
    Memory() = default;
    Memory(const NodeSpec& spec, const std::vector<CoreSet>& used,
           const std::vector<CoreSet>& spare);

    /// Of a thread whose like each draw `memory` bytes a second, while enclaves draw `others`.
    [[nodiscard]] Speed speed(std::size_t domain, double memory, double others = 0) const;

    /// The same, if it holds for all threads at all times.
    [[nodiscard]] std::optional<Speed> even_speed(double memory) const;

    /// Whether enclaves can draw on it while the application does.
    [[nodiscard]] bool contested() const { return !hungry_.empty(); }

    /// What one node's enclaves draw, as time goes forward.
    class Neighbours {
      public:
        Neighbours(const Memory& memory, std::int64_t node);

        /// Moves on to `time`, and tells how long their demand then holds at least.
        Picoseconds advance(Picoseconds time);
        [[nodiscard]] double demand(std::size_t domain) const { return demands_[domain]; }

      private:
        const Memory* memory_;
        std::vector<Dispatcher> dispatchers_;
        std::vector<double> demands_;
        Picoseconds until_ = -never;
    };

  private:
    struct Hungry {
        const CorePlan* plan;
        std::vector<double> cores;  ///< By domain.
    };

    const NodeSpec* spec_ = nullptr;
    std::vector<double> threads_;  ///< By domain.
    double fewest_threads_ = 0;    ///< In a domain that has any.
    double most_threads_ = 0;
    std::vector<Hungry> hungry_;
};

}  // namespace detour
