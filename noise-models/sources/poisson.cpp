#include "noise-models/kind.hpp"
#include "noise-models/renewal.hpp"

namespace detour {

SourceKind kinds::poisson() {
    return {.description = "The same piece of work at independent random moments.",
            .parameters = {{"mean_period", Type::time, "Mean time between starts."},
                           {"duration", Type::time, "Work in each piece."}},
            .make = [](const auto& given) {
                using namespace renewal;
                const ExponentialLaw gaps{given.time("mean_period")};
                return std::make_shared<Renewal<ExponentialLaw>>(
                    gaps, static_cast<double>(gaps.mean), NormalLaw{given.time("duration"), 0});
            }};
}

}  // namespace detour
