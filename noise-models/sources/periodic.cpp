#include "noise-models/kind.hpp"

namespace detour {

SourceKind kinds::periodic() {
    return {.description = "The same piece of work at the start of every period.",
            .parameters = {{"period", Type::time, "Time from one start to the next."},
                           {"duration", Type::time, "Work in each period."}},
            .make = [](const auto& given) {
                return train(given.time("period"), 1, given.time("duration"), 0);
            }};
}

}  // namespace detour
