#include "schedulers/by_weight.hpp"
#include "schedulers/kind.hpp"

namespace detour {

SchedulerKind kinds::fair() {
    return {.description = "Shares the core by weight and in slices, as Linux does by default.",
            .parameters = {ByWeight::nice, ByWeight::slice},
            .make = [](const auto& given) { return std::make_shared<ByWeight>(given); }};
}

}  // namespace detour
