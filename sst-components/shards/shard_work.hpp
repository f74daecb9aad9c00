#pragma once

#include "sst-components/host/application.hpp"

#include <optional>

#include "engine/shards/job.hpp"
#include "sst-components/host/recorder.hpp"

namespace detour::sst {

/// One shard's share of a study on the embedded engine, from its parameters to its record.
class ShardWork {
  public:
    ShardWork(const SST::Params& params, const NodeModel& model);
    ShardWork(const ShardWork&) = delete;
    ShardWork& operator=(const ShardWork&) = delete;
    ~ShardWork() = default;

    /// With fewer nodes than shards, the last shards have nothing to do.
    [[nodiscard]] Cut cut(int shards) const { return cut_of(job_, *setting_.model, shards); }

    /// Simulates it, and writes its record into a folder.
    void run(Post& post, Progress& progress, const std::string& folder);

  private:
    Setting setting_;
    std::optional<FileSystem> file_system_;
    bool keeps_lags_;
    Job job_;
};

}  // namespace detour::sst
