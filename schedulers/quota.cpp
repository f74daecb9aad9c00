#include "schedulers/budget.hpp"
#include "schedulers/by_weight.hpp"
#include "schedulers/kind.hpp"

namespace detour {

SchedulerKind kinds::quota() {
    return {
        .description = "Linux's default scheduling, with each enclave under a cgroup's cpu.max.",
        .parameters = {{"period", Type::time, "Length of a period."},
                       {"utilization", Type::share, "Each enclave's share of each of its cores."},
                       ByWeight::nice,
                       ByWeight::slice},
        .make = [](const auto& given) {
            return std::make_shared<ByWeight>(
                given, reserve(given.time("period"), given.real("utilization")));
        }};
}

}  // namespace detour
