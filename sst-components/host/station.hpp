#pragma once

#include "sst-components/parts/slots.hpp"

#include <map>

#include "node/cores.hpp"
#include "sst-components/host/recorder.hpp"
#include "sst-components/network/watchdog.hpp"

#define DETOUR_STATION_PARAMETERS                                                                \
    {"node", "This node's number, from 0. With the seed it keys the node's enclaves.", nullptr}, \
        DETOUR_NODE_PARAMETERS,                                                                  \
        {"timeline", "Whether the record lists every piece of work.", "false"},                  \
        {"job", "The job that it belongs to, for the records.", "0"},                            \
        {"output", "A folder for the records: one file of JSON lines for each thread.", ""},     \
        {"watchdog",                                                                             \
         "End a run that freezes. Ember's motifs then need primary=0, and its NICs a "           \
         "detour.watched_link. The simulation ends a few ms after the last rank.",               \
         "false"}

#define DETOUR_STATION_STATISTICS                                                    \
    {"finish_time", "When the rank, or the node's tasks, finished.", "ps", 1},       \
        {"stolen_time", "Time that each core lost to detours until then.", "ps", 1}, \
        {"iteration_time", "Time from one iteration's or collective's end to the next.", "ps", 1}

namespace detour::sst {

/// A place where an application runs, be it one core or a whole node: the node model from its
/// slots, its records and statistics, and its hold on the simulation's end.
class Station : public Slots {
  public:
    Station(SST::ComponentId_t id, SST::Params& params);

    /// Records the end of one more repetition of `name`, a string literal.
    void mark(const char* name);

  protected:
    [[nodiscard]] Picoseconds now() const { return static_cast<Picoseconds>(getCurrentSimCycle()); }
    [[nodiscard]] Picoseconds overhead() const { return overhead_; }
    Series& series(const std::string& name) { return recorder_->series(job_, name); }

    /// Makes this the station whose repetitions are the run's progress.
    void lead() { leads_ = true; }

    /// Keeps the simulation going, from the constructor until `let_go`. `alone` says whether
    /// nothing else in its component does.
    void hold_on(const SST::Params& params, bool alone);
    void begin(bool unfinished);
    void let_go();

    void add_finish_time();
    void add_stolen_time(Picoseconds stolen);

    [[nodiscard]] Record record_of(Rank rank) const { return {{"job", job_}, {"rank", rank}}; }

    /// Hands in its ranks' records.
    void leave(const std::vector<Record>& records);

  private:
    struct Repetitions {
        Series* series = nullptr;
        std::size_t done = 0;
    };

    std::int64_t job_;
    Picoseconds overhead_;
    std::shared_ptr<Recorder> recorder_;
    bool leads_ = false;
    bool primary_ = false;
    Watchdog* own_watchdog_ = nullptr;
    Picoseconds last_mark_ = 0;
    std::map<std::string_view, Repetitions> marks_;
    SST::Statistics::Statistic<std::uint64_t>* finish_time_;
    SST::Statistics::Statistic<std::uint64_t>* stolen_time_;
    SST::Statistics::Statistic<std::uint64_t>* iteration_time_;
};

}  // namespace detour::sst
