// Earliest deadline first, with a budget for each enclave in each of its periods.

#include <algorithm>

#include "schedulers/budget.hpp"
#include "schedulers/deadline_at_ticks.hpp"
#include "schedulers/kind.hpp"

namespace detour {
namespace {

class EarliestDeadline final : public Policy {
  public:
    EarliestDeadline(const std::vector<Reservation>& reservations, Picoseconds origin)
        : origin_(origin) {
        accounts_.reserve(reservations.size());
        for (const Reservation& reservation : reservations) accounts_.push_back({reservation});
    }

    Decision pick(Picoseconds now, std::span<const Demand> demands) override {
        Decision decision;
        for (std::size_t i = 0; i < demands.size(); ++i) {
            if (!demands[i].has_work) continue;
            Account& account = accounts_[i];
            if (now >= account.deadline) renew(account, now);
            decision.until = std::min(decision.until, account.deadline);
            if (account.left > 0 &&
                (!decision.enclave || account.deadline < accounts_[*decision.enclave].deadline)) {
                decision.enclave = i;
            }
        }
        if (decision.enclave) {
            decision.until =
                std::min(decision.until, later(now, accounts_[*decision.enclave].left));
        }
        return decision;
    }

    void ran(std::size_t enclave, Picoseconds duration) override {
        accounts_[enclave].left -= duration;
    }

  private:
    struct Account {
        Reservation reservation;
        Picoseconds deadline = -never;
        Picoseconds left = 0;
    };

    void renew(Account& account, Picoseconds now) const {
        const Picoseconds period = account.reservation.period;
        const Picoseconds phase = now == account.deadline ? 0 : lap(now - origin_, period).phase;
        account.deadline = later(now, period - phase);
        account.left = account.reservation.budget;
    }

    Picoseconds origin_;
    std::vector<Account> accounts_;
};

Reservation numbered(const Values& given, const std::string& number) {
    return reserve(given.time("period" + number), given.real("utilization" + number));
}

class Edf final : public Scheduler {
  public:
    explicit Edf(const Values& given)
        : usual_(numbered(given, "")),
          skew_(given.optional_time("skew")),
          tick_(given.time("tick")) {
        require_skew(skew_);
        require(tick_ <= second, "the tick is over a second. Give the kernel's, such as 4ms.");
        for (int i = 0; given.has("enclave" + std::to_string(i)); ++i) {
            const std::string number = std::to_string(i);
            others_.emplace(given.text("enclave" + number), numbered(given, number));
        }
    }

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> enclaves,
                                                Picoseconds origin) const override {
        std::vector<Reservation> reservations;
        reservations.reserve(enclaves.size());
        for (const std::string& enclave : enclaves) reservations.push_back(find(enclave));
        if (tick_ > 0) return std::make_unique<DeadlineAtTicks>(reservations, tick_);
        return std::make_unique<EarliestDeadline>(reservations, origin);
    }

    [[nodiscard]] Skew skew() const override { return skew_; }
    [[nodiscard]] bool minds_pieces() const override { return tick_ > 0; }

    [[nodiscard]] std::optional<Reservation> reservation(
        const std::string& enclave) const override {
        return tick_ > 0 ? std::nullopt : std::optional(find(enclave));
    }

    [[nodiscard]] std::optional<Allowance> allowance(
        const std::string& enclave, std::span<const double> /*rivals*/) const override {
        if (tick_ == 0) return std::nullopt;
        return DeadlineAtTicks::allowance(find(enclave), tick_);
    }

  private:
    [[nodiscard]] Reservation find(const std::string& enclave) const {
        return others_.contains(enclave) ? others_.at(enclave) : usual_;
    }

    Reservation usual_;
    std::map<std::string, Reservation> others_;
    Skew skew_;
    Picoseconds tick_;
};

}  // namespace

SchedulerKind kinds::edf() {
    return {
        .description = "Gives each enclave a budget in every period, earliest deadline first.",
        .parameters =
            {{"period", Type::time, "Length of a period."},
             {"utilization", Type::share, "Each enclave's share of a period."},
             {"skew", Type::time,
              "Deviation of the nodes' clock error. Without it, periods start at random.",
              Parameter::optional},
             {"tick", Type::time,
              "The time between the kernel's checks of a budget. With 0, budgets are exact.", "0"},
             {"enclave%d", Type::text,
              "Name of an enclave with a reservation of its own; numbered from 0.",
              Parameter::optional},
             {"period%d", Type::time, "That enclave's period.", Parameter::optional},
             {"utilization%d", Type::share, "That enclave's share.", Parameter::optional}},
        .make = [](const auto& given) { return std::make_shared<Edf>(given); }};
}

}  // namespace detour
