#pragma once

#include <array>

#include "node/node_spec.hpp"
#include "node/timeline.hpp"

namespace detour {

/// The noise on a core's idle hardware thread, as the core feels it. That noise queues there as it
/// would on the core, and the core loses time at a steady rate while any of it runs.
class Sibling final : public Source {
  public:
    /// `load` is that of all the streams that will be added.
    Sibling(double speed, const Load& load) : loss_(speed), lookback_(load.lookback(1)) {}

    static Load felt(double speed, const Load& load) {
        const double lost = 1 - speed;
        return {.share = lost * load.share,
                .burst = lost * load.burst,
                .variance = lost * lost * load.variance,
                .pieces = load.pieces};
    }

    void add(const Stream& stream) { streams_.at(count_++) = stream; }

    [[nodiscard]] Releases at(RandomKey /*stream*/, Picoseconds time) const override {
        const Gap gap = Timeline(std::span(streams_).first(count_)).advance(time - lookback_, time);
        return {.before = loss_.in(time - gap.level(time)), .next = std::max(time, gap.until)};
    }

    // It is made for one core and one question, so nothing plans with these.
    [[nodiscard]] Picoseconds period() const override { return 1; }
    [[nodiscard]] Load load() const override { return {}; }
    [[nodiscard]] bool steady() const override { return true; }

  private:
    Loss loss_;
    Picoseconds lookback_;
    std::array<Stream, most_noise_sources> streams_;
    std::size_t count_ = 0;
};

}  // namespace detour
