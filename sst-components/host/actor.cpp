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

/// Each step is a task for the actor to wait for. The network takes care of all costs but the
/// CPU's.
struct Actor::ScriptEngine {
    Actor& actor;
    Lane& lane;
    bool iterating = true;

    [[nodiscard]] bool in_background() const { return &lane != &actor.own_; }
    [[nodiscard]] Picoseconds now() const { return actor.processor_->now(); }
    static bool is_large(Bytes /*size*/) { return false; }
    static Task go_on() { return {}; }
    static Task wait_until(Picoseconds /*time*/) { return {}; }

    Task pay(Activity activity, Parcel parcel) {
        if (!in_background()) return actor.pay(activity, parcel);
        return pause();
    }

    Task pause() { co_await actor.processor_->sleep_until(now() + actor.processor_->overhead()); }

    Task send(Op op, std::int32_t request) {
        const Parcel parcel{actor.group_->rank_of(op.peer), op.amount, actor.sent_++};
        co_await pay(Activity::send, parcel);
        actor.post(op, request, parcel.label);
    }

    Task receive(const Mail& mail) {
        return pay(Activity::receive, {actor.group_->rank_of(mail.sender), mail.size, mail.label});
    }

    void matched(const Mail& mail, Picoseconds /*posted*/) {
        if (mail.request < 0) return;
        Message receipt;
        receipt.to = actor.group_->rank_of(mail.sender);
        receipt.actor = actor.number_;
        receipt.request = mail.request;
        receipt.receipt = true;
        actor.processor_->post(receipt);
    }

    Task start(const Op& op) {
        for (const Name& name : std::exchange(actor.spent_, {})) actor.background_.erase(name);
        Lane& started = actor.background_[{op.context, op.tag}];
        started.script.load(std::move(*op.script));
        started.task = actor.run_in_background({op.context, op.tag}, op.request);
        started.task.start();
        return {};
    }

    Task compute(Picoseconds work, const Parallel& how) {
        Processor& processor = *actor.processor_;
        if (actor.number_ != 0) return processor.work(actor.number_, work);
        return processor.compute(processor.model().stretch(work), how);
    }

    Task sleep() {
        co_await Suspend([this](std::coroutine_handle<> sleeper) { lane.sleeper = sleeper; });
    }

    Task leave_collective() {
        if (actor.number_ == 0) actor.processor_->leave_collective();
        return {};
    }

    Task output(Bytes size, bool asynchronous) {
        require(actor.number_ == 0, "an enclave has an output. Only the application may.");
        return actor.processor_->write(size, asynchronous);
    }

    Task end_iteration() {
        iterating = false;
        return {};
    }

    Task end() {
        iterating = false;
        if (in_background()) return {};
        actor.ended_ = true;
        return actor.number_ == 0 ? actor.processor_->finish_writing() : Task();
    }
};

void Actor::arrived(const Message& message) {
    const auto source = static_cast<std::int32_t>(group_->member_of(message.from));
    const Envelope envelope{message.context, source, message.number};
    Lane& lane =
        is_background(message.context) ? background_[{message.context, message.number}] : own_;
    if (runs_graph_) {
        arrivals_.emplace_back(envelope, Parcel{message.from, message.size, message.label});
    } else if (message.receipt) {
        lane.script.complete(message.request, processor_->now());
    } else {
        ScriptEngine engine{*this, lane};
        lane.script.deliver(envelope,
                            {.size = message.size,
                             .sender = source,
                             .request = message.request,
                             .label = message.label},
                            engine);
    }
    if (lane.sleeper && (runs_graph_ || lane.script.wakes()))
        std::exchange(lane.sleeper, {}).resume();
}

Task Actor::iterate() {
    ScriptEngine engine{*this, own_};
    while (engine.iterating) co_await own_.script.step(engine);
}

Task Actor::run_in_background(Name name, std::int32_t request) {
    ScriptEngine engine{*this, background_[name]};
    while (engine.iterating) co_await engine.lane.script.step(engine);
    spent_.push_back(name);
    own_.script.complete(request, processor_->now());
    // Not from here, since the member may delete this lane.
    if (own_.script.wakes()) processor_->wake(std::exchange(own_.sleeper, {}), processor_->now());
}

struct Actor::GoalEngine {
    static constexpr bool overlap = false;

    const Goal& goal;
    ScriptEngine steps;
    Task started;

    static bool is_large(Bytes /*size*/) { return false; }
    static bool ends_large_send(GoalRanks::Operation /*sent*/) { return false; }

    void compute(GoalRanks::Operation /*self*/, const GoalOp& op) {
        started = steps.compute(op.amount, in_one_piece);
    }

    void send(GoalRanks::Operation self, const GoalOp& op) {
        started = steps.send({.kind = Op::send,
                              .amount = op.amount,
                              .peer = op.peer,
                              .tag = op.tag,
                              .context = goal.part_of(self.rank, self.op)},
                             -1);
    }
};

Task Actor::run(const Goal& goal, std::function<void(const GoalOp&)> waits) {
    const auto rank = static_cast<std::int32_t>(member_);
    GoalRanks graph(goal, {rank, rank + 1});
    GoalEngine engine{goal, {*this, own_}, {}};
    runs_graph_ = true;
    std::deque<GoalRanks::Operation> ready;
    graph.begin(rank);
    while (graph.unfinished() > 0) {
        graph.take_freed([&](GoalRanks::Operation each) { ready.push_back(each); });
        if (ready.empty()) {
            if (const auto oldest = graph.queues(rank).posted.oldest()) waits(goal[rank][*oldest]);
            if (arrivals_.empty()) co_await engine.steps.sleep();
            co_await pay(Activity::receive, arrivals_.front().second);
            const Envelope& envelope = arrivals_.front().first;
            graph.arrive(rank, {envelope.source, 0}, envelope, engine);
            arrivals_.pop_front();
            continue;
        }
        graph.start(ready.front(), goal[rank][ready.front().op], engine);
        ready.pop_front();
        const Task started = std::move(engine.started);
        co_await started;
    }
}

void Actor::post(const Op& op, std::int32_t request, std::int64_t label) {
    Message message;
    message.to = group_->rank_of(op.peer);
    message.actor = number_;
    message.context = op.context;
    message.number = op.tag;
    message.size = op.amount;
    message.request = request;
    message.label = label;
    processor_->post(message);
}

Task Actor::send(Rank to, int actor, int channel, std::int64_t number, Bytes size) {
    const Parcel parcel{to, size, sent_++};
    co_await pay(Activity::send, parcel);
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
