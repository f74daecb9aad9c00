#pragma once

#include "schedulers/scheduler.hpp"

namespace detour {

/// Rounds the budget to whole picoseconds.
inline Reservation reserve(Picoseconds period, double utilization) {
    require_period(period);
    require(utilization > 0 && utilization < 1,
            "the utilization is out of range. Give a share above 0 and below 1, such as 0.03.");
    const Picoseconds budget = round_time(utilization * static_cast<double>(period));
    require(budget > 0, "the budget is under 1 ps. Raise the period or the utilization.");
    return {.period = period, .budget = budget};
}

}  // namespace detour
