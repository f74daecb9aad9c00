// Linux's SCHED_DEADLINE on a kernel that checks budgets only at its timer's ticks.
#pragma once

#include <utility>

#include "schedulers/scheduler.hpp"

namespace detour {

/// Each enclave is a constant bandwidth server. It runs until the first tick after its budget is
/// gone, and then waits for its deadline. The overrun moves its next deadline that much further.
class DeadlineAtTicks final : public Policy {
  public:
    DeadlineAtTicks(const std::vector<Reservation>& reservations, Picoseconds tick) : tick_(tick) {
        servers_.reserve(reservations.size());
        for (const Reservation& reservation : reservations) servers_.push_back({reservation, {}});
    }

    static Allowance allowance(Reservation reservation, Picoseconds tick) {
        // A deadline that passes during an overrun starts the next slice at once.
        const Picoseconds slice =
            (reservation.budget + tick) * (reservation.period <= tick ? 2 : 1);
        return {.share = reservation.share(),
                .slice = slice,
                .period = round_time(static_cast<double>(slice) / reservation.share()),
                .burst = 2 * (reservation.budget + tick),
                .promised = true};
    }

    void set_clock(std::size_t enclave, const Clock& clock) override {
        servers_[enclave].clock = clock;
    }

    Decision pick(Picoseconds now, std::span<const Demand> demands) override {
        Decision decision;
        for (std::size_t i = 0; i < demands.size(); ++i) {
            Server& server = servers_[i];
            const bool wakes = !std::exchange(server.has_work, demands[i].has_work);
            if (!server.has_work) continue;
            const bool unchecked = running_ == i && now < checked_at_;
            if (!unchecked && server.left <= 0 && now >= server.deadline) server.replenish(now);
            if (wakes) server.wake(now);
            if (!unchecked && server.left <= 0) {
                decision.until = std::min(decision.until, server.deadline);
            } else if (!decision.enclave ||
                       server.deadline < servers_[*decision.enclave].deadline) {
                decision.enclave = i;
            }
        }
        const bool goes_on = std::exchange(running_, decision.enclave) == decision.enclave;
        if (!decision.enclave) return decision;
        if (!goes_on || now >= checked_at_) {
            Server& server = servers_[*decision.enclave];
            const Picoseconds first = goes_on ? tick_ : server.time_to_tick(tick_);
            const Picoseconds ticks = (std::max(server.left, first) - first + tick_ - 1) / tick_;
            checked_at_ = later(now, first + (ticks * tick_));
        }
        decision.until = std::min(decision.until, checked_at_);
        return decision;
    }

    void ran(std::size_t enclave, Picoseconds duration) override {
        servers_[enclave].left -= duration;
    }

  private:
    struct Server {
        Reservation reservation;
        Clock clock;
        Picoseconds deadline = -never;
        Picoseconds left = 0;
        std::uint64_t phase = 0;
        bool has_work = false;

        void restart(Picoseconds now) {
            deadline = later(now, reservation.period);
            left = reservation.budget;
        }

        void replenish(Picoseconds now) {
            const std::int64_t periods = (-left / reservation.budget) + 1;
            deadline = saturate(deadline + (Wide{periods} * reservation.period));
            left += periods * reservation.budget;
            if (deadline < now) restart(now);
        }

        /// What it has left may not be spent faster than its share.
        void wake(Picoseconds now) {
            phase = clock.draws.bits(lap(now - clock.origin, clock.repeats).phase);
            if (Wide{left} * reservation.period > Wide{deadline - now} * reservation.budget)
                restart(now);
        }

        /// A real node's ticks fall anywhere in its periods. Steps of the golden ratio give the
        /// slices of one schedule all those phases evenly, so that all nodes can share it.
        Picoseconds time_to_tick(Picoseconds tick) {
            phase += 0x9e3779b97f4a7c15;
            return 1 + static_cast<Picoseconds>((Wide{phase} * tick) >> 64);
        }
    };

    Picoseconds tick_;
    std::vector<Server> servers_;
    std::optional<std::size_t> running_;
    Picoseconds checked_at_ = 0;  ///< The tick that finds the running enclave's budget gone.
};

}  // namespace detour
