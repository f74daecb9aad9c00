#include "noise-models/kind.hpp"

namespace detour {

SourceKind kinds::bursts() {
    return {.description = "A train of pieces of work at the start of every period.",
            .parameters = {{"period", Type::time, "Time from one burst to the next."},
                           {"pieces", Type::whole, "Pieces in a burst."},
                           {"duration", Type::time, "Work in each piece."},
                           {"gap", Type::time, "Time from a piece's end to the next."}},
            .make = [](const auto& given) {
                return train(given.time("period"), given.whole("pieces"), given.time("duration"),
                             given.time("gap"));
            }};
}

}  // namespace detour
