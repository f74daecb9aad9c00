// Earliest deadline first, with a budget for each enclave in each of its periods.

#include <algorithm>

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

/// Rounds the budget to whole picoseconds.
Reservation reserve(const Values& given, const std::string& number) {
    const Picoseconds period = given.time("period" + number);
    const double utilization = given.real("utilization" + number);
    require_period(period);
    require(utilization > 0 && utilization < 1,
            "the utilization is out of range. Give a share above 0 and below 1, such as 0.03.");
    const Picoseconds budget = round_time(utilization * static_cast<double>(period));
    require(budget > 0, "the budget is under 1 ps. Raise the period or the utilization.");
    return {.period = period, .budget = budget};
}

class Edf final : public Scheduler {
  public:
    explicit Edf(const Values& given)
        : usual_(reserve(given, "")), skew_(given.optional_time("skew")) {
        require_skew(skew_);
        for (int i = 0; given.has("enclave" + std::to_string(i)); ++i) {
            const std::string number = std::to_string(i);
            others_.emplace(given.text("enclave" + number), reserve(given, number));
        }
    }

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> enclaves,
                                                Picoseconds origin) const override {
        std::vector<Reservation> reservations;
        reservations.reserve(enclaves.size());
        for (const std::string& enclave : enclaves) reservations.push_back(find(enclave));
        return std::make_unique<EarliestDeadline>(reservations, origin);
    }

    [[nodiscard]] Skew skew() const override { return skew_; }

    [[nodiscard]] std::optional<Reservation> reservation(
        const std::string& enclave) const override {
        return find(enclave);
    }

  private:
    [[nodiscard]] Reservation find(const std::string& enclave) const {
        return others_.contains(enclave) ? others_.at(enclave) : usual_;
    }

    Reservation usual_;
    std::map<std::string, Reservation> others_;
    Skew skew_;
};

}  // namespace

SchedulerKind kinds::edf() {
    return {
        .description = "Gives each enclave a budget in every period, earliest deadline first.",
        .parameters = {{"period", Type::time, "Length of a period."},
                       {"utilization", Type::share, "Each enclave's share of a period."},
                       {"skew", Type::time,
                        "Deviation of the nodes' clock error. Without it, periods start at random.",
                        Parameter::optional},
                       {"enclave%d", Type::text,
                        "Name of an enclave with a reservation of its own; numbered from 0.",
                        Parameter::optional},
                       {"period%d", Type::time, "That enclave's period.", Parameter::optional},
                       {"utilization%d", Type::share, "That enclave's share.",
                        Parameter::optional}},
        .make = [](const auto& given) { return std::make_shared<Edf>(given); }};
}

}  // namespace detour
