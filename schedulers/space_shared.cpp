#include "schedulers/first_come.hpp"
#include "schedulers/kind.hpp"

namespace detour {

SchedulerKind kinds::space_shared() {
    return {
        .description =
            "Gives the enclaves cores of their own, which stretches the application's computation.",
        .parameters = {{"cores", Type::whole, "Cores for the enclaves."},
                       {"of", Type::whole, "Out of how many."}},
        .make = [](const auto& given) {
            const Partition partition{given.whole("cores"), given.whole("of")};
            require(
                partition.cores >= 1 && partition.cores < partition.of,
                "the enclaves or the application would have no core. Give cores from 1 to of - 1.");
            return std::make_shared<FirstCome>(std::nullopt, partition);
        }};
}

}  // namespace detour
