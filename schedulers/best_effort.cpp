#include "schedulers/first_come.hpp"
#include "schedulers/kind.hpp"

namespace detour {

SchedulerKind kinds::best_effort() {
    return {.description = "Runs enclaves' work at once, uncoordinated between nodes.",
            .parameters = {},
            .make = [](const auto& /*given*/) { return std::make_shared<FirstCome>(); }};
}

}  // namespace detour
