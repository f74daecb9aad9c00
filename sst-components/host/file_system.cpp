#include "sst-components/host/file_system.hpp"

#include <filesystem>
#include <limits>

#include "sst-components/host/recorder.hpp"

namespace detour::sst {
namespace {

constexpr std::size_t most_grants = 1 << 20;

IoPlatform platform_in(const SST::Params& params) {
    const double bandwidth = real_in(params, "bandwidth");
    const auto capacity = real_in(params, "buffer_capacity", 0);
    const double unlimited = std::numeric_limits<double>::infinity();
    return {.node_bandwidth = real_in(params, "node_bandwidth"),
            .bandwidth = bandwidth,
            .buffer_capacity = capacity,
            .intake = capacity > 0 ? real_in(params, "buffer_bandwidth", unlimited) : bandwidth,
            .interference = real_in(params, "interference", 0)};
}

}  // namespace

IoJob io_job_in(Arguments& line) {
    return {.nodes = line.integer("nodes", 0),
            .compute = line.reals("compute"),
            .volume = line.reals("volume"),
            .instances = line.integer("instances", 0),
            .release = line.real("release", 0)};
}

FileSystem file_system_in(const SST::Params& params, std::vector<IoJob> jobs, bool keeps_grants) {
    return {platform_in(params), std::move(jobs),
            IoPolicy(params.find<std::string>("policy", "max-sys-eff")),
            keeps_grants ? most_grants : 0};
}

void write_report(const IoReport& report, const std::string& folder) {
    std::filesystem::create_directories(folder);
    const Record record{{"jobs", report.jobs},
                        {"grants", report.grants},
                        {"buffer", report.buffer},
                        {"overlapping", report.overlapping},
                        {"recorded_until", report.recorded_until},
                        {"drained", report.drained}};
    write_whole(folder + "/storage.json", record.dump() + '\n');
}

}  // namespace detour::sst
