#pragma once

#include "sst-components/parts/blueprint.hpp"

#include <map>

#include "node/cores.hpp"
#include "sst-components/host/recorder.hpp"
#include "sst-components/network/watchdog.hpp"

#define DETOUR_STATION_PARAMETERS                                                                 \
    {"node", "This node's number, from 0. With the seed it keys the node's enclaves.", nullptr},  \
        {"nodes", "The number of nodes that the application runs on.", nullptr},                  \
        {"ranks_per_node", "The application's ranks in a node.", "1"},                            \
        {"threads_per_rank", "The threads of each rank, each on a core of its own.", "1"},        \
        {"cores_per_node", "The physical cores of a node. Without it, those in use.", ""},        \
        {"smt", "The hardware threads of each core.", "1"},                                       \
        {"domains", "The groups of cores that share a memory.", "1"},                             \
        {"domain_bandwidth", "Of each domain's memory, in bytes a second; 0 is no limit.", "0"},  \
        {"switch", "What the application loses after an enclave has run, with a unit.", "0"},     \
        {"reserved_cores", "The cores of a node that take its movable noise.", "0"},              \
        {"sibling_speed", "Moves that noise to idle hardware threads: a core's speed then.", ""}, \
        {"library", "Whose rules the algorithm auto follows: openmpi or mpich.", "openmpi"},      \
        {"node_aware", "Whether that library first gathers the ranks of each node.", "true"},     \
        {"seed", "Seeds all random streams.", "0"},                                               \
        {"timeline", "Whether the record lists every piece of work.", "false"},                   \
        {"job", "The job that it belongs to, for the records.", "0"},                             \
        {"output", "A folder for the records: one file of JSON lines for each thread.", ""},      \
        {"watchdog",                                                                              \
         "End a run that freezes. Ember's motifs then need primary=0, and its NICs a "            \
         "detour.watched_link. The simulation ends a few ms after the last rank.",                \
         "false"}

#define DETOUR_STATION_SLOTS                                                                     \
    {"scheduler", "The node scheduler. Without one, best effort.", "detour::sst::SchedulerAPI"}, \
        {"enclaves", "The enclaves, numbered from 0.", "detour::sst::EnclaveAPI"},               \
        {"noise", "The sources of noise, numbered from 0.", "detour::sst::SourceAPI"}

#define DETOUR_STATION_STATISTICS                                                    \
    {"finish_time", "When the rank, or the node's tasks, finished.", "ps", 1},       \
        {"stolen_time", "Time that each core lost to detours until then.", "ps", 1}, \
        {"iteration_time", "Time from one iteration's or collective's end to the next.", "ps", 1}

namespace detour::sst {

/// A place where an application runs, be it one core or a whole node: the node model from its
/// slots, its records and statistics, and its hold on the simulation's end.
class Station : public SST::ComponentExtension {
  public:
    Station(SST::ComponentId_t id, SST::Params& params);

    [[nodiscard]] const Blueprint& blueprint() const { return blueprint_; }

    /// Records the end of one more repetition of `name`, a string literal.
    void mark(const char* name);

  protected:
    [[nodiscard]] Picoseconds now() const { return static_cast<Picoseconds>(getCurrentSimCycle()); }
    [[nodiscard]] Picoseconds overhead() const { return overhead_; }
    [[nodiscard]] const std::vector<EnclaveAPI*>& enclaves() const { return enclaves_; }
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
    static Record rows_of(std::span<const Span> spans);
    static Record row_of(const Lags::Lag& lag) { return Record::array({lag.busy, lag.longest}); }
    static Record row_of(const EnclaveFigures& figures);

    /// Hands in its ranks' records.
    void leave(const std::vector<Record>& records);

  private:
    struct Repetitions {
        Series* series = nullptr;
        std::size_t done = 0;
    };

    template <class API>
    std::vector<API*> load_all(const std::string& slot);
    const Blueprint& load_blueprint(SST::Params& params);

    std::vector<EnclaveAPI*> enclaves_;
    std::int64_t job_;
    Picoseconds overhead_;
    const Blueprint& blueprint_;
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
