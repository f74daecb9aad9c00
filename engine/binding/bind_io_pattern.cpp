#include "engine/binding/binding.hpp"
#include "storage/io_pattern.hpp"

namespace detour::binding {

void bind_io_pattern(nb::module_& module) {
    using Jobs = std::vector<std::tuple<std::int64_t, Seconds, double>>;
    module.def("search_periods", [](const IoPlatform& platform, const Jobs& jobs,
                                    std::string_view policy, Seconds shortest, Seconds longest,
                                    double step, std::int64_t most_transfers,
                                    std::int64_t most_steps) {
        PatternProblem problem{.bandwidth = platform.bandwidth,
                               .jobs = {},
                               .policy = pattern_policy(policy),
                               .most_transfers = most_transfers};
        for (const auto& [nodes, compute, volume] : jobs) {
            problem.jobs.emplace_back(platform, nodes, compute, volume);
        }
        const PeriodRange range{.shortest = shortest, .longest = longest, .step = step};
        PatternSearch search;
        watch(nb::none(), [&](Progress&) { search = search_periods(problem, range, most_steps); });
        nb::dict found;
        found["gave_up_at"] = search.gave_up_at;
        if (search.best) {
            found["period"] = search.best->period;
            found["instances"] = search.best->instances;
            found["transfers"] = to_array(std::move(search.best->transfers), 5);
        }
        return found;
    });
}

}  // namespace detour::binding
