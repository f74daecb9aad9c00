// Frequency scaling as the limit of ever shorter detours: while the clock is slow, work is released
// at a steady rate. So it slows all that runs on the core, other detours included.

#include "noise-models/kind.hpp"

namespace detour {
namespace {

class Throttling final : public Source {
  public:
    Throttling(Picoseconds period, Picoseconds duration, double speed)
        : period_(period), duration_(duration), loss_(speed) {
        require_period(period);
        require(duration <= period,
                "the duration is longer than the period. Make them equal to slow the core always.");
        require(speed >= 0.01 && speed <= 1,
                "the speed is not from 1% to 100%. For a core that stops, use a periodic source.");
    }

    [[nodiscard]] Releases at(RandomKey /*stream*/, Picoseconds time) const override {
        const auto [count, phase] = lap(time, period_);
        const Wide before =
            (Wide{count} * loss_.in(duration_)) + loss_.in(std::min(phase, duration_));
        if (loss_.in(duration_) == 0) return {.before = 0, .next = never};
        return {.before = saturate(before),
                .next = phase < duration_ ? time : later(time, period_ - phase)};
    }

    [[nodiscard]] Picoseconds period() const override { return period_; }
    [[nodiscard]] bool steady() const override { return true; }

    [[nodiscard]] double peak_rate() const override {
        return duration_ > 0 ? static_cast<double>(loss_.in(second)) / static_cast<double>(second)
                             : 0;
    }

    [[nodiscard]] Load load() const override {
        const auto burst = static_cast<double>(loss_.in(duration_));
        const auto span = static_cast<double>(period_);
        return {.share = burst / span, .burst = burst, .pieces = 1 / span};
    }

  private:
    Picoseconds period_;
    Picoseconds duration_;
    Loss loss_;
};

}  // namespace

SourceKind kinds::throttling() {
    return {.description = "As noise: slows the core's clock for a part of every period.",
            .parameters = {{"period", Type::time, "Time from one start to the next."},
                           {"duration", Type::time, "How long the clock is slow."},
                           {"speed", Type::share, "The share of its speed that it then has."}},
            .make = [](const auto& given) {
                return std::make_shared<Throttling>(given.time("period"), given.time("duration"),
                                                    given.real("speed"));
            }};
}

}  // namespace detour
