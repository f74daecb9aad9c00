#include "engine/events/script_engine.hpp"

#include <deque>
#include <queue>

#include "network/wire.hpp"

namespace detour {
namespace {

class ScriptEngine {
  public:
    ScriptEngine(const Scripts& scripts, const Setting& setting)
        : scripts_(scripts),
          setting_(setting),
          ranks_(static_cast<std::size_t>(scripts.ranks)),
          cores_(*setting.model, 0, scripts.ranks, setting.recorded),
          jitter_(setting.network, scripts.ranks, setting.model->spec().seed) {}

    Outcome run(Progress& progress) {
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            stop_if_asked();
            cores_.start(rank);
            state(rank).script = scripts_.of(rank);
            make_ready(rank);
        }
        while (!in_turn_.empty() || !by_time_.empty()) {
            stop_if_asked();
            take_turn(next_rank());
            progress.fraction.store(std::min(ops_ / scripts_.ops, 0.99), std::memory_order_relaxed);
        }
        require_all_done();
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            outcome_.finish_times.push_back(state(rank).cpu);
            outcome_.stolen.push_back(cores_.stolen(rank, state(rank).cpu));
        }
        outcome_.take_records(cores_);
        return std::move(outcome_);
    }

  private:
    struct Message {
        Picoseconds arrival;
        Bytes size;
        std::int32_t sender;
        std::int32_t request;
        std::int64_t line;
    };

    struct Request {
        bool receives = false;
        bool ready = true;
        Picoseconds time = 0;  ///< When a receive was posted, or a send complete.
        Message message{};
    };

    struct State {
        Script script;
        const Op* blocked = nullptr;  ///< The wait that it is in.
        bool asleep = false;
        Picoseconds cpu = 0;
        Picoseconds send_port = 0;
        Picoseconds receive_port = 0;
        std::size_t iterations = 0;
        std::vector<Request> requests;
        Matcher<std::int32_t, Message> matcher;

        Request& request(std::int32_t number) {
            const auto index = static_cast<std::size_t>(number);
            if (index >= requests.size()) requests.resize(index + 1);
            return requests[index];
        }
    };

    State& state(Rank rank) { return ranks_[static_cast<std::size_t>(rank)]; }

    void make_ready(Rank rank) {
        if (scripts_.wildcards) {
            by_time_.emplace(state(rank).cpu, rank);
        } else {
            in_turn_.push_back(rank);
        }
    }

    Rank next_rank() {
        const Rank rank = scripts_.wildcards ? by_time_.top().second : in_turn_.front();
        if (scripts_.wildcards) {
            by_time_.pop();
        } else {
            in_turn_.pop_front();
        }
        return rank;
    }

    /// A wildcard takes the message that was sent first, so ranks must then act in the order of
    /// time. Otherwise a turn ends only to keep a rank from piling up messages.
    void take_turn(Rank rank) {
        State& self = state(rank);
        for (int steps = 0; steps < 128 && (by_time_.empty() || self.cpu <= by_time_.top().first);
             ++steps) {
            const Op* op =
                self.blocked != nullptr ? std::exchange(self.blocked, nullptr) : self.script.next();
            if (op == nullptr) {
                self.script = {};
                return;
            }
            if (op->kind == Op::wait && !self.request(op->request).ready) {
                self.blocked = op;
                self.asleep = true;
                return;
            }
            perform(rank, self, *op);
            if (op->kind == Op::output) return;
            ++ops_;
        }
        make_ready(rank);
    }

    void perform(Rank rank, State& self, const Op& op) {
        switch (op.kind) {
            case Op::compute:
                self.cpu = cores_.finish(rank, self.cpu, setting_.model->stretch(op.amount));
                break;
            case Op::send:
                send(rank, self, op);
                break;
            case Op::receive:
                self.request(op.request) = {.receives = true, .ready = false, .time = self.cpu};
                if (const auto message = self.matcher.post(
                        {op.context, static_cast<std::int32_t>(op.peer), op.tag}, op.request)) {
                    match(rank, op.request, *message);
                }
                break;
            case Op::wait:
                finish(rank, self, std::exchange(self.request(op.request), {}));
                break;
            case Op::leave_collective:
                cores_.hear(rank, AppEvent::leaves_collective, self.cpu);
                break;
            case Op::output:
                join_output(self, op.amount);
                break;
            case Op::end_iteration:
                std::vector<Picoseconds>& ends = outcome_.iteration_ends;
                if (self.iterations == ends.size()) ends.push_back(0);
                ends[self.iterations] = std::max(ends[self.iterations], self.cpu);
                ++self.iterations;
        }
    }

    /// The last rank to come sets all going again.
    void join_output(const State& self, Bytes size) {
        ready_to_write_ = std::max(ready_to_write_, self.cpu);
        if (++writers_ < scripts_.ranks) return;
        writers_ = 0;
        const Picoseconds end = setting_.write(ready_to_write_, size, scripts_.ranks);
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            state(rank).cpu = end;
            make_ready(rank);
        }
    }

    void send(Rank rank, State& self, const Op& op) {
        const MessageCost cost = setting_.network.cost(op.amount);
        const Picoseconds arrival = pay_send(cores_, rank, cost, std::max(self.cpu, self.send_port),
                                             self.cpu, self.send_port);
        if (op.request >= 0) self.request(op.request) = {.ready = !cost.rendezvous};
        const auto sender = static_cast<std::int32_t>(rank);
        const Message message{arrival + jitter_.next(rank), op.amount, sender,
                              cost.rendezvous ? op.request : -1, op.line};
        if (const auto request =
                state(op.peer).matcher.arrive({op.context, sender, op.tag}, message)) {
            match(op.peer, *request, message);
        }
    }

    void match(Rank rank, std::int32_t number, const Message& message) {
        Request& request = state(rank).request(number);
        request.message = message;
        const Picoseconds posted = request.time;
        complete(rank, number, posted);
        if (scripts_.completes_when_posted)
            complete(message.sender, message.request, std::max(message.arrival, posted));
    }

    void complete(Rank rank, std::int32_t number, Picoseconds time) {
        if (number < 0) return;
        State& owner = state(rank);
        owner.request(number).ready = true;
        owner.request(number).time = time;
        if (owner.asleep && owner.blocked->request == number) {
            owner.asleep = false;
            make_ready(rank);
        }
    }

    void finish(Rank rank, State& self, const Request& request) {
        if (!request.receives) {
            self.cpu = std::max(self.cpu, request.time);
            return;
        }
        const Message& message = request.message;
        const Picoseconds start = std::max({self.cpu, self.receive_port, message.arrival});
        pay_arrival(cores_, rank, setting_.network.cost(message.size), start, self.cpu,
                    self.receive_port);
        if (!scripts_.completes_when_posted) complete(message.sender, message.request, start);
    }

    void require_all_done() {
        std::string waiting;
        std::string unmatched;
        Rank stuck = 0;
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            State& self = state(rank);
            if (self.asleep && ++stuck <= 4) {
                waiting += scripts_.place(rank, self.blocked->line) + " waits for ever to " +
                           (self.request(self.blocked->request).receives
                                ? "receive.\n"
                                : "send a message larger than S.\n");
            }
            if (const auto message = self.matcher.unexpected.oldest();
                message && unmatched.empty()) {
                unmatched = scripts_.place(message->sender, message->line) +
                            " sends a message that rank " + std::to_string(rank) +
                            " never receives.\n";
            }
        }
        if (stuck > 4) waiting += "So do " + std::to_string(stuck - 4) + " more ranks.\n";
        require(waiting.empty() && unmatched.empty(),
                waiting + unmatched + (stuck > 0 ? "The run deadlocks. " : "") +
                    "Check that all files are from one run. If the program relies on buffering, "
                    "raise S.");
    }

    const Scripts& scripts_;
    const Setting& setting_;
    std::vector<State> ranks_;
    Cores cores_;
    Jitter jitter_;
    std::deque<Rank> in_turn_;
    std::priority_queue<std::pair<Picoseconds, Rank>, std::vector<std::pair<Picoseconds, Rank>>,
                        std::greater<>>
        by_time_;
    Rank writers_ = 0;
    Picoseconds ready_to_write_ = 0;
    double ops_ = 0;
    Outcome outcome_;
};

}  // namespace

Outcome run_scripts(const Scripts& scripts, const Setting& setting, Progress& progress) {
    return ScriptEngine(scripts, setting).run(progress);
}

}  // namespace detour
