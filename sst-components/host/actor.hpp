#pragma once

#include "sst-components/host/processor.hpp"

#include <list>

#include "motifs/goal/goal.hpp"

namespace detour::sst {

/// Runs one member's script on a processor, message by message. Sends never wait.
class Actor {
  public:
    Actor(Processor& processor, int number, const Group& group);
    Actor(const Actor&) = delete;
    Actor& operator=(const Actor&) = delete;
    ~Actor() = default;

    [[nodiscard]] Rank member() const { return member_; }

    /// Runs to the end of an iteration, or to the script's, which sets `ended`.
    Task iterate(Script& script, bool& ended);

    /// Runs this member's graph. What is ready goes in the order in which it became so.
    /// `waits` hears of the oldest open recv whenever nothing is ready.
    Task run(const Goal& goal, std::function<void(const GoalOp&)> waits);

    /// For the hand-over of data between the application and enclaves.
    Task send(Rank to, int actor, int channel, std::int64_t number, Bytes size);
    Task receive(int channel, std::int64_t number, bool* closing = nullptr);

  private:
    Task send(const Op& op);
    Task pay(Activity activity) {
        return processor_->work(number_, processor_->overhead(), activity);
    }
    void arrived(const Message& message);

    auto next_arrival() {
        return Suspend([this](std::coroutine_handle<> waiter) { waiter_ = waiter; });
    }

    /// Takes the oldest message that has arrived, and returns the receive that it matches.
    std::optional<std::uint32_t> match_arrival();

    Processor* processor_;
    int number_;
    const Group* group_;
    Rank member_;
    std::list<Envelope> arrivals_;
    std::coroutine_handle<> waiter_;
    Matcher<std::uint32_t, bool> matcher_;
    enum class Request : std::uint8_t { send, posted, matched };
    std::vector<Request> requests_;
};

}  // namespace detour::sst
