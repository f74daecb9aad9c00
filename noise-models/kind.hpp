// A source is a file sources/NAME.cpp that defines `SourceKind kinds::NAME()`. The build lists
// those files, which gives each to Python and makes it SST's `detour.NAME`.
#pragma once

#include <functional>

#include "core/registry.hpp"
#include "kinds/sources.hpp"
#include "noise-models/cycle.hpp"

namespace detour {

struct SourceValues : Values {
    std::vector<SourcePtr> sources;   ///< Those that it is made of.
    std::span<const Detour> samples;  ///< Its file's rows, where Python has read them already.
    std::span<const Picoseconds> interrupts;  ///< The part of each that cannot move, if known.
};

struct SourceKind {
    const char* description;
    std::vector<Parameter> parameters;
    std::function<SourcePtr(const SourceValues&)> make;
    bool holds_sources = false;
    bool can_be_noise = true;
};

namespace kinds {
#define DETOUR_DECLARE(name) SourceKind name();
DETOUR_SOURCES(DETOUR_DECLARE)
#undef DETOUR_DECLARE
}  // namespace kinds

inline SourcePtr make_source(const std::string& name, const Texts& parameters = {},
                             std::vector<SourcePtr> sources = {},
                             std::span<const Detour> samples = {},
                             std::span<const Picoseconds> interrupts = {}) {
#define DETOUR_LIST(name) {#name, kinds::name()},
    static const Registry<SourceKind> all{DETOUR_SOURCES(DETOUR_LIST)};
#undef DETOUR_LIST
    const SourceKind& kind = find_kind(all, name, "noise-models/sources");
    return kind.make({{kind.parameters, parameters}, std::move(sources), samples, interrupts});
}

}  // namespace detour
