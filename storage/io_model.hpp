#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace detour {

/// Studies of a file system span years, more than `Picoseconds` hold, and shares of a bandwidth
/// end at no whole picosecond. So its times are real numbers, as are its volumes of bytes.
using Seconds = double;

/// What is left of a bandwidth while so many jobs share it, and get in each other's way.
inline double shared_among(double bandwidth, double interference, std::size_t jobs) {
    return jobs <= 1 ? bandwidth : bandwidth / (1 + (interference * static_cast<double>(jobs - 1)));
}

/// Bandwidths are bytes a second.
struct IoPlatform {
    double node_bandwidth = 0;
    double bandwidth = 0;
    double buffer_capacity = 0;  ///< 0 without a burst buffer.
    double intake = 0;           ///< The buffer's bandwidth, or else the file system's.
    double interference = 0;

    /// What the file system takes while so many jobs are granted bandwidth.
    [[nodiscard]] double takes(std::size_t jobs) const {
        return interference == 0 ? bandwidth : shared_among(bandwidth, interference, jobs);
    }

    /// The most that a job can ever get.
    [[nodiscard]] double cap(std::int64_t nodes) const {
        return std::min(static_cast<double>(nodes) * node_bandwidth, intake);
    }
};

/// Computes and then transfers, `instances` times. One without instances asks during the run.
struct IoJob {
    std::int64_t nodes = 1;
    std::vector<Seconds> compute;  ///< One for each instance, or one for all.
    std::vector<double> volume;    ///< Likewise.
    std::int64_t instances = 0;
    Seconds release = 0;
};

}  // namespace detour
