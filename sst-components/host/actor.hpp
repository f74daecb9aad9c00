#pragma once

#include "sst-components/host/processor.hpp"

#include <list>
#include <map>

#include "ranks/goal_ranks.hpp"
#include "ranks/script_rank.hpp"

namespace detour::sst {

/// Drives one member's script or graph on a processor, in SST's time. Only synchronous sends wait.
class Actor {
  public:
    Actor(Processor& processor, int number, const Group& group);
    Actor(const Actor&) = delete;
    Actor& operator=(const Actor&) = delete;
    ~Actor() = default;

    [[nodiscard]] Rank member() const { return member_; }

    void load(Script script) { own_.script.load(std::move(script)); }

    /// Runs to the end of an iteration, or to the script's, after which it has `ended`.
    Task iterate();
    [[nodiscard]] bool ended() const { return ended_; }

    /// Runs this member's graph. What is ready goes in the order in which it became so.
    /// `waits` hears of the oldest open recv whenever nothing is ready.
    Task run(const Goal& goal, std::function<void(const GoalOp&)> waits);

    /// For the hand-over of data between the application and enclaves.
    Task send(Rank to, int actor, int channel, std::int64_t number, Bytes size);
    Task receive(int channel, std::int64_t number, bool* closing = nullptr);

  private:
    struct ScriptEngine;
    struct GoalEngine;

    /// The member's own script, or one in the background, which takes none of its CPU time.
    struct Lane {
        ScriptRank script;
        std::coroutine_handle<> sleeper;
        Task task;
    };
    using Name = std::pair<std::int32_t, std::int64_t>;  ///< A context and a tag.

    Task run_in_background(Name name, std::int32_t request);
    void post(const Op& op, std::int32_t request, std::int64_t label);
    Task pay(Activity activity, Parcel parcel = {}) {
        return processor_->work(number_, processor_->overhead(), activity, parcel);
    }
    void arrived(const Message& message);

    Processor* processor_;
    int number_;
    const Group* group_;
    Rank member_;
    Lane own_;
    std::map<Name, Lane> background_;
    std::vector<Name> spent_;  ///< Those in the background that have ended.
    bool ended_ = false;
    bool runs_graph_ = false;
    std::int64_t sent_ = 0;
    std::list<std::pair<Envelope, Parcel>> arrivals_;  ///< Those that a graph has yet to look at.
};

}  // namespace detour::sst
