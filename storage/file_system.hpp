#pragma once

#include <queue>
#include <vector>

#include "core/time.hpp"
#include "storage/io_policy.hpp"

namespace detour {

/// What happened on a file system, as flat rows of numbers.
struct IoReport {
    std::vector<double> jobs;    ///< Nodes, release, finish, work, ideal time and bytes moved.
    std::vector<double> grants;  ///< Job, start, end and bandwidth.
    std::vector<double> buffer;  ///< Time and the bytes in the burst buffer.
    /// For each job whose last transfer was asynchronous: the job, when it asked, and how long the
    /// transfer would have taken alone.
    std::vector<double> overlapping;
    Seconds recorded_until = 0;
    Seconds drained = 0;
};

/// What a simulated job asks for.
struct IoRequest {
    Picoseconds time = 0;
    double bytes = 0;
    Picoseconds waited = 0;     ///< For the end of its last transfer, after it was ready for this.
    bool asynchronous = false;  ///< Whether it computes on meanwhile.
};

/// Jobs that share a bandwidth under an online policy. The bandwidth is dealt out anew whenever a
/// transfer is asked for or ends, and when the burst buffer fills.
class FileSystem {
  public:
    /// The report keeps grants until it has `most_grants`.
    FileSystem(IoPlatform platform, std::vector<IoJob> jobs, IoPolicy policy,
               std::size_t most_grants);

    /// A job without instances has computed since its last transfer, and now wants another.
    void request(std::size_t job, const IoRequest& request);

    /// Whether that transfer has yet to end.
    [[nodiscard]] bool waits(std::size_t job) const { return states_[job].waits; }

    /// Infinite if nothing is left to happen.
    [[nodiscard]] Seconds next_event() const;
    void step();

    /// `request`, and all the steps to the transfer's end. For the only job that asks.
    Picoseconds transfer(std::size_t job, const IoRequest& request);

    /// Plays the other jobs to their ends.
    IoReport finish();

  private:
    struct State {
        IoHistory history;
        std::int64_t done = 0;
        Seconds computing = 0;  ///< The current instance's work and volume.
        double volume = 0;
        Seconds hidden = 0;  ///< How much of the last transfer that work would cover, if alone.
        Seconds asked = 0;
        bool asynchronous = false;
        double moved = 0;
        bool waits = false;
    };

    struct Transfer {
        IoPlace place;
        std::uint32_t job = 0;
        bool begun = false;
        double cap = 0;
        double left = 0;
        double rate = 0;
        Seconds since = 0;  ///< When it got that rate.
    };

    using Request = std::pair<Seconds, std::uint32_t>;

    [[nodiscard]] Seconds time_alone(std::size_t job) const {
        return states_[job].volume / platform_.cap(jobs_[job].nodes);
    }
    void start_instance(std::size_t job, Seconds time);
    void advance(Seconds time);
    void end_transfer(Transfer& transfer);
    void sort_transfers(std::size_t newcomers);
    void deal_out(std::size_t newcomers);
    void set_rate(Transfer& transfer, double rate);
    void record_buffer();

    IoPlatform platform_;
    std::vector<IoJob> jobs_;
    IoPolicy policy_;
    std::size_t most_grants_;
    std::vector<State> states_;
    std::vector<Transfer> transfers_;
    std::priority_queue<Request, std::vector<Request>, std::greater<>> requests_;
    Seconds now_ = 0;
    Seconds next_change_;  ///< When a transfer ends, or the buffer fills or empties.
    double filling_ = 0;   ///< The bytes a second by which the buffer's level rises.
    double buffered_ = 0;
    bool recording_ = true;
    IoReport report_;
};

}  // namespace detour
