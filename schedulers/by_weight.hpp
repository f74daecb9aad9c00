// Linux's default class of scheduling. The application polls, so it is always ready to run.
#pragma once

#include <array>
#include <utility>

#include "core/registry.hpp"
#include "core/text.hpp"
#include "schedulers/scheduler.hpp"

namespace detour {

/// The application's, at a nice value of 0.
inline constexpr std::int64_t usual_weight = 1024;

/// The kernel's weight for "idle" or for a nice value.
inline std::int64_t weight_of(const std::string& nice) {
    static constexpr std::array<std::int64_t, 40> weights{
        88761, 71755, 56483, 46273, 36291, 29154, 23254, 18705, 14949, 11916,
        9548,  7620,  6100,  4904,  3906,  3121,  2501,  1991,  1586,  1277,
        1024,  820,   655,   526,   423,   335,   272,   215,   172,   137,
        110,   87,    70,    56,    45,    36,    29,    23,    18,    15};
    if (lower_case(nice) == "idle") return 3;
    const int value = as_number<int>(nice).value_or(20);
    require(value >= -20 && value <= 19, "nice: there is no " + excerpt(nice) +
                                             ". Give a whole number from -20 to 19, or idle.");
    const int index = value + 20;
    return weights.at(static_cast<std::size_t>(index));
}

struct Weighting {
    std::int64_t weight;
    Picoseconds slice;
    std::optional<Reservation> limit;  ///< Checked only when a turn ends; an overrun is paid back.
};

/// Whoever has had the least time for their weight takes the next turn. A turn is one slice, or as
/// long as it takes to catch up. Waiting without work earns nothing.
class TakingTurns final : public Policy {
  public:
    TakingTurns(const Weighting& rule, std::size_t enclaves) : rule_(rule), accounts_(enclaves) {}

    void set_clock(std::size_t enclave, const Clock& clock) override {
        accounts_[enclave].origin = clock.origin;
    }

    Decision pick(Picoseconds now, std::span<const Demand> demands) override {
        const Wide own = running_ ? 0 : (Wide{now} - picked_at_) * rule_.weight;
        picked_at_ = now;
        Picoseconds next_period = never;
        std::optional<std::size_t> behind;
        for (std::size_t i = 0; i < demands.size(); ++i) {
            Account& account = accounts_[i];
            account.lead -= own;
            const bool was_ready = std::exchange(account.ready, demands[i].has_work);
            if (account.ready && rule_.limit) {
                account.refill(now, *rule_.limit);
                next_period = std::min(next_period, account.period_ends);
                account.ready = account.left > 0 || (running_ == i && now < turn_ends_);
            }
            if (!was_ready || !account.ready) account.lead = std::max<Wide>(account.lead, 0);
            if (account.ready && !was_ready && !running_)
                turn_ends_ = std::min(turn_ends_, slice_ends_);
            if (account.ready && (!behind || account.lead < accounts_[*behind].lead)) behind = i;
        }
        if (!behind) {
            running_.reset();
            turn_ends_ = now;
            return {.enclave = std::nullopt, .until = next_period};
        }
        if (now >= turn_ends_ || (running_ && !accounts_[*running_].ready))
            begin_turn(now, *behind);
        return {.enclave = running_, .until = std::min(turn_ends_, next_period)};
    }

    void ran(std::size_t enclave, Picoseconds duration) override {
        accounts_[enclave].lead += Wide{duration} * usual_weight;
        accounts_[enclave].left -= duration;
    }

  private:
    struct Account {
        /// Its time by the application's weight, less the application's by its own.
        Wide lead = 0;
        bool ready = false;
        Picoseconds origin = 0;
        Picoseconds period_ends = -never;
        Picoseconds left = 0;

        void refill(Picoseconds now, Reservation limit) {
            if (now < period_ends) return;
            const Wide periods = ((Wide{now} - period_ends) / limit.period) + 1;
            left = std::min(limit.budget, saturate(left + (periods * limit.budget)));
            period_ends = later(now, limit.period - lap(now - origin, limit.period).phase);
        }
    };

    void begin_turn(Picoseconds now, std::size_t behind) {
        const Wide lead = accounts_[behind].lead;
        running_ = lead <= 0 ? std::optional(behind) : std::nullopt;
        Wide catching_up = (lead + rule_.weight - 1) / rule_.weight;
        if (running_) catching_up = rule_.limit ? 0 : (usual_weight - 1 - lead) / usual_weight;
        slice_ends_ = later(now, rule_.slice);
        turn_ends_ = std::max(slice_ends_, later(now, saturate(catching_up)));
    }

    Weighting rule_;
    std::vector<Account> accounts_;
    std::optional<std::size_t> running_;
    Picoseconds picked_at_ = -never;
    Picoseconds slice_ends_ = -never;  ///< After it, a wake-up ends the application's turn.
    Picoseconds turn_ends_ = -never;
};

class ByWeight final : public Scheduler {
  public:
    static constexpr Parameter nice{"nice", Type::text,
                                    "The enclaves' nice value, from -20 to 19, or idle.", "0"};
    static constexpr Parameter slice{"slice", Type::time,
                                     "The shortest turn that a busy task gets.", "4ms"};

    explicit ByWeight(const Values& given, std::optional<Reservation> limit = {})
        : rule_{.weight = weight_of(given.text("nice")),
                .slice = given.time("slice"),
                .limit = limit} {
        require(rule_.slice > 0 && rule_.slice <= second,
                "the slice is not from 1 ps to a second. Give the kernel's, such as 4ms.");
    }

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> enclaves,
                                                Picoseconds /*origin*/) const override {
        return std::make_unique<TakingTurns>(rule_, enclaves.size());
    }

    [[nodiscard]] std::optional<Allowance> allowance(
        const std::string& /*enclave*/, std::span<const double> rivals) const override {
        const Picoseconds turn =
            scale(rule_.slice, std::max(rule_.weight, usual_weight), usual_weight);
        Allowance found{.share = share_beside(rivals),
                        .slice = turn,
                        .period = scale(turn, rule_.weight + usual_weight, rule_.weight),
                        .burst = (2 + std::ssize(rivals)) * turn};
        if (!rule_.limit) return found;
        found.share = std::min(found.share, rule_.limit->share());
        found.period = round_time(static_cast<double>(turn) / found.share);
        found.burst += 2 * rule_.limit->budget;
        found.cycle = rule_.limit->period;
        return found;
    }

  private:
    /// Rivals that ask for less than an equal part leave the rest to the others.
    [[nodiscard]] double share_beside(std::span<const double> rivals) const {
        std::vector<double> asked(rivals.begin(), rivals.end());
        std::ranges::sort(asked);
        double left = 1;
        double parts = static_cast<double>(asked.size() + 1) +
                       (usual_weight / static_cast<double>(rule_.weight));
        for (const double wish : asked) {
            const double taken = std::min(wish, rule_.limit ? rule_.limit->share() : 1);
            if (taken >= left / parts) break;
            left -= taken;
            parts -= 1;
        }
        return left / parts;
    }

    Weighting rule_;
};

}  // namespace detour
