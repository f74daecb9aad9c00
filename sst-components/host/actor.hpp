#pragma once

#include "sst-components/host/processor.hpp"

#include <list>

#include "ranks/goal_ranks.hpp"
#include "ranks/script_rank.hpp"

namespace detour::sst {

/// Drives one member's script or graph on a processor, in SST's time. Sends never wait.
class Actor {
  public:
    Actor(Processor& processor, int number, const Group& group);
    Actor(const Actor&) = delete;
    Actor& operator=(const Actor&) = delete;
    ~Actor() = default;

    [[nodiscard]] Rank member() const { return member_; }

    void load(Script script) { script_.load(std::move(script)); }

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

    Task send(Op op);
    Task pay(Activity activity) {
        return processor_->work(number_, processor_->overhead(), activity);
    }
    void arrived(const Message& message);

    auto next_arrival() {
        return Suspend([this](std::coroutine_handle<> waiter) { waiter_ = waiter; });
    }

    Processor* processor_;
    int number_;
    const Group* group_;
    Rank member_;
    ScriptRank script_;
    bool ended_ = false;
    std::list<Envelope> arrivals_;  ///< Those that the rank has yet to look at.
    std::coroutine_handle<> waiter_;
};

}  // namespace detour::sst
