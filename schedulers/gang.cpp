#include "schedulers/first_come.hpp"
#include "schedulers/kind.hpp"

namespace detour {

SchedulerKind kinds::gang() {
    return {.description = "Runs enclaves' work at once, released together on all nodes.",
            .parameters = {{"skew", Type::time, "Deviation of the nodes' clock error.", "0"}},
            .make = [](const auto& given) {
                require_skew(given.time("skew"));
                return std::make_shared<FirstCome>(given.time("skew"));
            }};
}

}  // namespace detour
