#pragma once

#include <vector>

#include "core/progress.hpp"
#include "network/network.hpp"
#include "node/cores.hpp"
#include "ranks/task_tally.hpp"
#include "storage/file_system.hpp"

namespace detour {

/// What an application runs on.
struct Setting {
    Network network;
    const NodeModel* model = nullptr;
    std::vector<Rank> recorded;         ///< The ranks to keep a timeline of.
    Lags* lags = nullptr;               ///< Those of all ranks, if they are wanted.
    FileSystem* file_system = nullptr;  ///< The application is its first job.
    Picoseconds file_system_latency = 0;
};

/// The application's outputs. One is under way at a time.
struct Writing {
    Picoseconds ready = 0;  ///< When the last rank came to the latest.
    Picoseconds ends = 0;   ///< When the ranks hear that the file system has taken it.

    /// Once all ranks are `ready` for the next.
    void write(const Setting& setting, Bytes size, Rank ranks, bool asynchronous) {
        require(setting.file_system != nullptr,
                "app: it has an output, but no file system. Give one.");
        const Picoseconds latency = setting.file_system_latency;
        const Picoseconds begins = std::max(ready, ends);
        const IoRequest request{.time = within_limit(later(begins, latency)),
                                .bytes = static_cast<double>(size) * static_cast<double>(ranks),
                                .waited = begins - ready,
                                .asynchronous = asynchronous};
        ends = within_limit(later(setting.file_system->transfer(0, request), latency));
    }
};

struct Outcome {
    std::vector<Picoseconds> finish_times;
    std::vector<Picoseconds> stolen;          ///< For each rank, up to its finish.
    std::vector<Picoseconds> iteration_ends;  ///< When the slowest rank ends each iteration.
    std::vector<Span> timeline;
    std::vector<EnclaveFigures> enclaves;
    std::vector<TaskTally> tallies;  ///< Each node's, if the application is one of tasks.

    void take_records(Cores& cores) {
        timeline = cores.take_timeline();
        enclaves = cores.enclave_figures();
    }
};

}  // namespace detour
