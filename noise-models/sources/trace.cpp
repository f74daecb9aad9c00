#include "core/files.hpp"
#include "noise-models/kind.hpp"
#include "noise-models/readers/file.hpp"

namespace detour {

SourceKind kinds::trace() {
    return {.description = "Measured detours, played over and over.",
            .parameters =
                {{"path", Type::text,
                  "A UTF-8 file with rows of start and duration, as Netgauge writes."},
                 {"run", Type::whole,
                  "Which of the file's runs to play, from 1. Without it, all of them in turn.",
                  Parameter::optional},
                 {"unit", Type::text, "ps, ns, us, ms or s, for a file whose header names no unit.",
                  Parameter::optional}},
            .make = [](const auto& given) {
                if (!given.samples.empty()) return detour::trace(given.samples, given.interrupts);
                std::vector<Picoseconds> interrupts;
                TraceOptions options;
                options.interrupts = &interrupts;
                options.name = given.text("path");
                if (given.has("unit")) options.unit = given.text("unit");
                if (given.has("run"))
                    options.run =
                        static_cast<int>(std::clamp<std::int64_t>(given.whole("run"), 0, 1 << 30));
                const std::vector<Detour> detours = parse_trace(contents_of(options.name), options);
                return detour::trace(detours, interrupts);
            }};
}

}  // namespace detour
