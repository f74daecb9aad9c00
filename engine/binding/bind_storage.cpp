#include "engine/binding/binding.hpp"
#include "storage/file_system.hpp"
#include "storage/io_pattern.hpp"

namespace detour::binding {

void bind_storage(nb::module_& module) {
    nb::class_<IoPlatform>(module, "IoPlatform")
        .def(nb::init<double, double, double, double, double>());
    nb::class_<IoJob>(module, "IoJob")
        .def(nb::init<std::int64_t, std::vector<Seconds>, std::vector<double>, std::int64_t,
                      Seconds>());
    nb::class_<FileSystem>(module, "FileSystem")
        .def("__init__",
             [](FileSystem* self, const IoPlatform& platform, std::vector<IoJob> jobs,
                std::string_view policy, std::size_t most_grants) {
                 new (self) FileSystem(platform, std::move(jobs), IoPolicy(policy), most_grants);
             })
        .def("finish", [](FileSystem& system) {
            IoReport report = interruptibly([&] { return system.finish(); });
            nb::dict found;
            found["jobs"] = to_array(std::move(report.jobs));
            found["grants"] = to_array(std::move(report.grants));
            found["buffer"] = to_array(std::move(report.buffer));
            found["overlapping"] = to_array(std::move(report.overlapping));
            found["recorded_until"] = report.recorded_until;
            found["drained"] = report.drained;
            return found;
        });

    using Jobs = std::vector<std::tuple<std::int64_t, Seconds, double>>;
    module.def(
        "search_periods",
        [](const IoPlatform& platform, const Jobs& jobs, std::string_view policy, Seconds shortest,
           Seconds longest, double step, std::int64_t most_transfers, std::int64_t most_steps) {
            PatternProblem problem{.bandwidth = platform.bandwidth,
                                   .interference = platform.interference,
                                   .jobs = {},
                                   .policy = pattern_policy(policy),
                                   .most_transfers = most_transfers};
            for (const auto& [nodes, compute, volume] : jobs) {
                problem.jobs.emplace_back(platform, nodes, compute, volume);
            }
            const PeriodRange range{.shortest = shortest, .longest = longest, .step = step};
            PatternSearch search =
                interruptibly([&] { return search_periods(problem, range, most_steps); });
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
