#pragma once

#include "sst-components/parts/blueprint.hpp"

#include <sst/core/componentExtension.h>
#include <sst/core/link.h>

#include <functional>
#include <map>

#include "node/computation.hpp"
#include "sst-components/host/task.hpp"
#include "sst-components/network/message.hpp"

namespace detour::sst {

/// One rank's cores in simulated time. The application (actor 0) and the enclaves that communicate
/// (their slot + 1) wait on it for CPU time and for messages.
class Processor : public SST::ComponentExtension {
  public:
    Processor(SST::ComponentId_t id, const Blueprint* blueprint, Rank rank, Picoseconds overhead,
              bool recorded);

    [[nodiscard]] Picoseconds now() const { return static_cast<Picoseconds>(getCurrentSimCycle()); }
    [[nodiscard]] Rank rank() const { return rank_; }
    [[nodiscard]] bool connected() const { return nic_ != nullptr; }
    [[nodiscard]] Picoseconds overhead() const { return overhead_; }
    [[nodiscard]] const NodeModel& model() const { return cores_.model(); }

    /// Resumes a coroutine at `time`, from the event loop even if that is now.
    void wake(std::coroutine_handle<> sleeper, Picoseconds time);

    auto sleep_until(Picoseconds time) {
        return Suspend([this, time](std::coroutine_handle<> sleeper) { wake(sleeper, time); });
    }

    /// Takes `amount` of CPU time, which may be for a message.
    Task work(int actor, Picoseconds amount, Activity activity = Activity::compute,
              Parcel parcel = {});

    /// The same on all the application's threads.
    Task compute(Picoseconds amount, const Parallel& how);

    /// The application starts a computation whose length is only known later.
    void begin_computation(bool uses_memory = false);

    /// The earliest that it can end. Ask again then, until the answer is the present.
    Picoseconds end_of_computation(Picoseconds amount, const Parallel& how = in_one_piece);
    Task finish_computation(Picoseconds amount, const Parallel& how = in_one_piece);

    /// The same for work of its first thread alone.
    void begin_work();
    Picoseconds end_of_work(Picoseconds amount);

    /// As `end_of_work`, for a step that needs the core even if it takes no time.
    Picoseconds end_of_step(Picoseconds amount);

    /// As `ended_work`, but steps that follow each other make one piece of the timeline.
    void ended_step(Picoseconds amount, Activity activity);

    /// The application's work has ended now. This goes into the timeline, if there is one.
    void ended_work(Picoseconds amount, Activity activity);

    /// As `ended_work`. The cores have recorded their own part of one on several threads.
    void ended_computation(Picoseconds amount);

    /// The steps since the last computation have sent or received this message. It goes with the
    /// first piece of a send and the last of a receive, or else with an empty one of its own.
    void note(Activity activity, Parcel parcel);

    std::optional<std::vector<Span>> timeline;
    const Lags::Lag& lag() { return lags_.of(rank_); }

    /// Where the messages of an actor's motif go.
    void listen(int actor, std::function<void(const Message&)> listener) {
        listeners_[actor] = std::move(listener);
    }

    void leave_collective() { cores_.hear(rank_, AppEvent::leaves_collective, now()); }

    /// Hands a message to the network, at no cost.
    void post(Message message);

    /// Waits, at no cost, for a message, and tells whether it was a closing one.
    Task take(int actor, int channel, std::int64_t number, bool* closing = nullptr);

    /// Once the last write has ended, asks the file system to take so many bytes. Unless that is
    /// `asynchronous`, it waits until the file system has those of the whole job.
    Task write(Bytes size, bool asynchronous);
    Task finish_writing();

    Picoseconds stolen() { return cores_.stolen(rank_, now()); }

    /// Whether enclaves' figures depend on the run, so that a replay cannot give them.
    [[nodiscard]] bool live() const { return live_; }

    /// The figures, up to now, of an enclave that its cores host.
    std::optional<EnclaveFigures> figures(std::size_t slot);

  private:
    using Key = std::tuple<int, int, std::int64_t>;

    void woken(SST::Event* event);
    void arrived(SST::Event* event);
    void written(SST::Event* event);
    SteppedCore& enclave_core();

    const Blueprint* blueprint_;
    Rank rank_;
    Picoseconds overhead_;
    Cores cores_;
    Lags lags_;
    std::size_t call_began_ = 0;  ///< The timeline's pieces up to the last computation.
    bool live_;
    /// The enclaves' scheduler, where it is not stepped as a part of the application's core.
    std::unique_ptr<SteppedCore> apart_;
    SST::Link* alarm_;
    SST::Link* nic_;
    SST::Link* storage_;
    bool writing_ = false;
    std::coroutine_handle<> writer_;
    Picoseconds work_began_ = 0;
    std::optional<Picoseconds> work_ends_;
    std::unique_ptr<Computation> computation_;  ///< In a live run, one that is not plain work.
    bool plain_ = true;  ///< Whether the computation is one piece of work on one core.
    std::map<int, std::function<void(const Message&)>> listeners_;
    std::multimap<Key, bool> mailbox_;
    std::map<Key, std::coroutine_handle<>> waiting_;
};

}  // namespace detour::sst
