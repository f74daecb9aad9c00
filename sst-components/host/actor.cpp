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

std::optional<std::uint32_t> Actor::match_arrival() {
    const Envelope envelope = arrivals_.front();
    arrivals_.pop_front();
    return matcher_.arrive(envelope, true);
}

Task Actor::iterate(Script& script, bool& ended) {
    const Op* op = nullptr;
    while ((op = script.next()) != nullptr && op->kind != Op::end_iteration) {
        const auto request = static_cast<std::uint32_t>(op->request);
        if (op->request >= 0 && request >= requests_.size()) requests_.resize(request + 1);
        if (op->kind == Op::compute) {
            co_await processor_->work(
                number_, number_ == 0 ? processor_->model().stretch(op->amount) : op->amount);
        } else if (op->kind == Op::send) {
            co_await send(*op);
        } else if (op->kind == Op::receive) {
            const bool found =
                matcher_.post({op->context, static_cast<std::int32_t>(op->peer), op->tag}, request)
                    .has_value();
            requests_[request] = found ? Request::matched : Request::posted;
        } else if (op->kind == Op::wait) {
            while (requests_[request] == Request::posted) {
                if (arrivals_.empty()) co_await next_arrival();
                if (const auto matched = match_arrival()) requests_[*matched] = Request::matched;
            }
            if (std::exchange(requests_[request], Request::send) == Request::matched)
                co_await pay(Activity::receive);
        } else if (op->kind == Op::output) {
            require(number_ == 0, "an enclave has an output. Only the application may.");
            co_await processor_->write(op->amount);
        } else if (number_ == 0) {
            processor_->leave_collective();
        }
    }
    ended = op == nullptr;
}

Task Actor::run(const Goal& goal, std::function<void(const GoalOp&)> waits) {
    const GoalBlock& block = goal[member_];
    const auto kind = [&](std::uint32_t op) { return block[op].kind; };
    std::vector<std::uint32_t> needs(block.count);
    block.count_needs(needs);
    std::deque<std::uint32_t> ready;
    Rank left = block.count;
    const auto release = [&](std::uint32_t op, bool started, bool done) {
        const std::ptrdiff_t before = std::ssize(ready);
        for (const std::uint32_t edge : block.edges_from(op)) {
            const std::uint32_t next = edge & ~GoalBlock::on_start;
            const bool due = (edge & GoalBlock::on_start) != 0 ? started : done;
            if (due && --needs[next] == 0) ready.push_back(next);
        }
        std::ranges::stable_sort(ready.begin() + before, ready.end(), {}, kind);
        left -= done ? 1 : 0;
    };
    for (std::uint32_t op = 0; op < block.count; ++op) {
        if (needs[op] == 0) ready.push_back(op);
    }
    std::ranges::stable_sort(ready, {}, kind);
    while (left > 0) {
        if (ready.empty()) {
            if (const auto oldest = matcher_.posted.oldest()) waits(block[*oldest]);
            if (arrivals_.empty()) co_await next_arrival();
            co_await pay(Activity::receive);
            if (const auto matched = match_arrival()) release(*matched, false, true);
            continue;
        }
        const std::uint32_t index = ready.front();
        ready.pop_front();
        const GoalOp op = block[index];
        if (op.kind == GoalOp::calc)
            co_await processor_->work(number_, processor_->model().stretch(op.amount));
        if (op.kind == GoalOp::send) {
            const Op message{.kind = Op::send, .amount = op.amount, .peer = op.peer, .tag = op.tag};
            co_await send(message);
        }
        release(index, true, op.kind != GoalOp::recv || matcher_.post({0, op.peer, op.tag}, index));
    }
}

Task Actor::send(const Op& op) {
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
