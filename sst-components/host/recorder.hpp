#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "node/activity.hpp"
#include "node/enclave_figures.hpp"

namespace detour::sst {

using Record = nlohmann::json;

Record rows_of(std::span<const Span> spans);
inline Record row_of(const Lags::Lag& lag) { return Record::array({lag.busy, lag.longest}); }
Record row_of(const EnclaveFigures& figures);

/// Gives the file its name only once it is whole. The numbers follow the text as bytes.
void write_whole(const std::string& path, std::string_view text,
                 std::initializer_list<std::span<const std::int64_t>> numbers = {});

/// When the last rank passed each repetition of something, and how many passed it.
class Series {
  public:
    void mark(std::size_t index, Picoseconds time) {
        if (index >= latest_.size()) {
            latest_.resize(index + 1);
            ranks_.resize(index + 1);
        }
        latest_[index] = std::max(latest_[index], time);
        ++ranks_[index];
    }

  private:
    friend class Recorder;
    std::vector<Picoseconds> latest_;
    std::vector<std::int64_t> ranks_;
};

/// Gathers the results of one thread of one process, and writes them to a file of its own when
/// its last rank has finished. Nothing passes between threads or processes.
class Recorder {
  public:
    /// This thread's recorder for a folder. Without a folder it writes nothing.
    static std::shared_ptr<Recorder> join(const std::string& folder, const std::string& part);

    Series& series(std::int64_t job, const std::string& name) { return series_[{job, name}]; }

    /// Tells a watching process how far the run is, a few times a second.
    void show_progress(std::size_t repetitions);

    /// Takes one member's records, one for each of its ranks.
    void leave(const std::vector<Record>& records);

  private:
    std::string folder_;
    std::string part_;
    std::size_t members_ = 0;
    std::string lines_;
    std::map<std::pair<std::int64_t, std::string>, Series> series_;
    std::chrono::steady_clock::time_point shown_;
};

}  // namespace detour::sst
