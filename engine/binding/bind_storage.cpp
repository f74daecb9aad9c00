#include "engine/binding/binding.hpp"
#include "storage/file_system.hpp"

namespace detour::binding {

void bind_storage(nb::module_& module) {
    nb::class_<IoPlatform>(module, "IoPlatform").def(nb::init<double, double, double, double>());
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
            IoReport report;
            watch(nb::none(), [&](Progress&) { report = system.finish(); });
            nb::dict found;
            found["jobs"] = to_array(std::move(report.jobs));
            found["grants"] = to_array(std::move(report.grants));
            found["buffer"] = to_array(std::move(report.buffer));
            found["recorded_until"] = report.recorded_until;
            found["drained"] = report.drained;
            return found;
        });
}

}  // namespace detour::binding
