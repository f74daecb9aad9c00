#include "noise-models/kind.hpp"
#include "noise-models/renewal.hpp"

namespace detour {

SourceKind kinds::gaussian() {
    return {.description = "Pieces of work with normal durations and normal times between.",
            .parameters = {{"period", Type::time, "Mean time between starts."},
                           {"period_sd", Type::time, "Its deviation."},
                           {"duration", Type::time, "Mean work in a piece."},
                           {"duration_sd", Type::time, "Its deviation."}},
            .make = [](const auto& given) {
                using namespace renewal;
                const auto law = [&](const std::string& name) {
                    return NormalLaw{given.time(name),
                                     static_cast<double>(given.time(name + "_sd"))};
                };
                return std::make_shared<Renewal<NormalLaw>>(law("period"), law("period").sd,
                                                            law("duration"));
            }};
}

}  // namespace detour
