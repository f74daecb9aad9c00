// A scheduler is a file NAME.cpp in this folder that defines `SchedulerKind kinds::NAME()`. The
// build lists those files, which gives each to Python and makes it SST's `detour.NAME`.
#pragma once

#include <functional>

#include "core/registry.hpp"
#include "kinds/schedulers.hpp"
#include "schedulers/scheduler.hpp"

namespace detour {

struct SchedulerKind {
    const char* description;
    std::vector<Parameter> parameters;
    std::function<SchedulerPtr(const Values&)> make;
};

namespace kinds {
#define DETOUR_DECLARE(name) SchedulerKind name();
DETOUR_SCHEDULERS(DETOUR_DECLARE)
#undef DETOUR_DECLARE
}  // namespace kinds

inline SchedulerPtr make_scheduler(const std::string& name, const Texts& parameters = {}) {
#define DETOUR_LIST(name) {#name, kinds::name()},
    static const Registry<SchedulerKind> all{DETOUR_SCHEDULERS(DETOUR_LIST)};
#undef DETOUR_LIST
    const SchedulerKind& kind = find_kind(all, name, "schedulers");
    return kind.make(Values(kind.parameters, parameters));
}

}  // namespace detour
