#include "sst-components/host/actor.hpp"

#include <deque>

namespace detour::sst {

Actor::Actor(Processor& processor, int number, const Group& group)
    : processor_(&processor),
      number_(number),
      group_(&group),
      member_(group.member_of(processor.rank())) {
    processor.listen(number, [this](const Message& message) { arrived(message); });
}

void Actor::arrived(const Message& message) {
    arrivals_.push_back({message.context,
                         static_cast<std::int32_t>(group_->member_of(message.from)),
                         message.number});
    if (waiter_) std::exchange(waiter_, {}).resume();
}

/// Each step is a task for the actor to wait for. The network takes care of all costs but the
/// CPU's.
struct Actor::ScriptEngine {
    Actor& actor;
    bool iterating = true;

    [[nodiscard]] Picoseconds now() const { return actor.processor_->now(); }
    static bool is_large(Bytes /*size*/) { return false; }
    static void matched(const Mail& /*mail*/, Picoseconds /*posted*/) {}
    static Task go_on() { return {}; }
    static Task wait_until(Picoseconds /*time*/) { return {}; }
    Task send(const Op& op, std::int32_t /*request*/) { return actor.send(op); }
    Task receive(const Mail& /*mail*/) { return actor.pay(Activity::receive); }

    Task compute(Picoseconds work, const Parallel& how) {
        Processor& processor = *actor.processor_;
        if (actor.number_ != 0) return processor.work(actor.number_, work);
        return processor.compute(processor.model().stretch(work), how);
    }

    Task sleep() {
        while (!actor.script_.wakes()) {
            if (actor.arrivals_.empty()) co_await actor.next_arrival();
            actor.script_.deliver(actor.arrivals_.front(), {}, *this);
            actor.arrivals_.pop_front();
        }
    }

    Task leave_collective() {
        if (actor.number_ == 0) actor.processor_->leave_collective();
        return {};
    }

    Task output(Bytes size) {
        require(actor.number_ == 0, "an enclave has an output. Only the application may.");
        return actor.processor_->write(size);
    }

    Task end_iteration() {
        iterating = false;
        return {};
    }

    Task end() {
        actor.ended_ = true;
        return end_iteration();
    }
};

Task Actor::iterate() {
    ScriptEngine engine{*this};
    while (engine.iterating) co_await script_.step(engine);
}

struct Actor::GoalEngine {
    static constexpr bool overlap = false;

    Actor& actor;
    Task started;

    static bool is_large(Bytes /*size*/) { return false; }
    static bool ends_large_send(GoalRanks::Operation /*sent*/) { return false; }

    void compute(GoalRanks::Operation /*self*/, const GoalOp& op) {
        started = ScriptEngine{actor}.compute(op.amount, in_one_piece);
    }

    void send(GoalRanks::Operation /*self*/, const GoalOp& op) {
        started =
            actor.send({.kind = Op::send, .amount = op.amount, .peer = op.peer, .tag = op.tag});
    }
};

Task Actor::run(const Goal& goal, std::function<void(const GoalOp&)> waits) {
    const auto rank = static_cast<std::int32_t>(member_);
    GoalRanks graph(goal, {rank, rank + 1});
    GoalEngine engine{*this, {}};
    std::deque<GoalRanks::Operation> ready;
    graph.begin(rank);
    while (graph.unfinished() > 0) {
        graph.take_freed([&](GoalRanks::Operation each) { ready.push_back(each); });
        if (ready.empty()) {
            if (const auto oldest = graph.queues(rank).posted.oldest()) waits(goal[rank][*oldest]);
            if (arrivals_.empty()) co_await next_arrival();
            co_await pay(Activity::receive);
            graph.arrive(rank, {arrivals_.front().source, 0}, arrivals_.front().tag, engine);
            arrivals_.pop_front();
            continue;
        }
        graph.start(ready.front(), goal[rank][ready.front().op], engine);
        ready.pop_front();
        const Task started = std::move(engine.started);
        co_await started;
    }
}

Task Actor::send(Op op) {
    co_await pay(Activity::send);
    Message message;
    message.to = group_->rank_of(op.peer);
    message.actor = number_;
    message.context = op.context;
    message.number = op.tag;
    message.size = op.amount;
    processor_->post(message);
}

Task Actor::send(Rank to, int actor, int channel, std::int64_t number, Bytes size) {
    co_await pay(Activity::send);
    Message message;
    message.to = to;
    message.actor = actor;
    message.channel = channel;
    message.number = number;
    message.size = size;
    processor_->post(message);
}

Task Actor::receive(int channel, std::int64_t number, bool* closing) {
    co_await processor_->take(number_, channel, number, closing);
    if (closing == nullptr || !*closing) co_await pay(Activity::receive);
}

}  // namespace detour::sst
