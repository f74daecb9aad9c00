#pragma once

#include <vector>

#include "core/progress.hpp"
#include "network/network.hpp"
#include "node/cores.hpp"
#include "storage/file_system.hpp"

namespace detour {

/// What an application runs on.
struct Setting {
    Network network;
    const NodeModel* model = nullptr;
    std::vector<Rank> recorded;         ///< The ranks to keep a timeline of.
    FileSystem* file_system = nullptr;  ///< The application is its first job.
    Picoseconds file_system_latency = 0;

    /// When the ranks go on after an output that the last of them was `ready` for.
    [[nodiscard]] Picoseconds write(Picoseconds ready, Bytes size, Rank ranks) const {
        require(file_system != nullptr, "app: it has an output, but no file system. Give one.");
        const Picoseconds asked = within_limit(later(ready, file_system_latency));
        const double bytes = static_cast<double>(size) * static_cast<double>(ranks);
        return within_limit(later(file_system->transfer(0, asked, bytes), file_system_latency));
    }
};

struct Outcome {
    std::vector<Picoseconds> finish_times;
    std::vector<Picoseconds> stolen;          ///< For each rank, up to its finish.
    std::vector<Picoseconds> iteration_ends;  ///< When the slowest rank ends each iteration.
    std::vector<Span> timeline;
    std::vector<EnclaveFigures> enclaves;

    void take_records(Cores& cores) {
        timeline = cores.take_timeline();
        enclaves = cores.enclave_figures();
    }
};

}  // namespace detour
