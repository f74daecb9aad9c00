#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace detour {

/// Studies of a file system span years, more than `Picoseconds` hold, and shares of a bandwidth
/// end at no whole picosecond. So its times are real numbers, as are its volumes of bytes.
using Seconds = double;

/// Bandwidths are bytes a second.
struct IoPlatform {
    double node_bandwidth = 0;
    double bandwidth = 0;
    double buffer_capacity = 0;  ///< 0 without a burst buffer.
    double intake = 0;           ///< The buffer's bandwidth, or else the file system's.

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
