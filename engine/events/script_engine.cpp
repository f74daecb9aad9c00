#include "engine/events/engines.hpp"

#include <deque>
#include <map>
#include <queue>

#include "network/jitter.hpp"
#include "node/computation.hpp"
#include "ranks/script_rank.hpp"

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
            state(rank).script.load(scripts_.of(rank));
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
    using Costs = std::map<std::tuple<Bytes, bool, Traffic>, MessageCost>;

    struct State {
        ScriptRank script;
        Picoseconds cpu = 0;
        Picoseconds send_port = 0;
        Picoseconds receive_port = 0;
        std::size_t iterations = 0;
    };

    /// One rank's steps, on a clock of its own. Each tells whether the rank can go on.
    struct Turn {
        ScriptEngine& all;
        Rank rank;
        State& self;

        [[nodiscard]] Picoseconds now() const { return self.cpu; }
        [[nodiscard]] bool is_large(Bytes size) const {
            return all.setting_.network.is_large(size);
        }
        static bool go_on() { return true; }
        static bool sleep() { return false; }
        static bool end() { return false; }

        bool compute(Picoseconds work, const Parallel& how) {
            return wait_until(detour::compute(all.cores_, rank, self.cpu,
                                              all.setting_.model->stretch(work), how));
        }

        bool wait_until(Picoseconds time) {
            self.cpu = std::max(self.cpu, time);
            return true;
        }

        bool send(const Op& op, std::int32_t request) {
            const bool near = all.setting_.network.near(rank, op.peer);
            const MessageCost& cost = all.cost_of(op, near);
            const Picoseconds leaves =
                Endpoint{self.cpu, self.send_port}.send(self.cpu, cost, on_core(all.cores_, rank));
            const Mail mail{
                within_limit(later(leaves, cost.latency)) + (near ? 0 : all.jitter_.next(rank)),
                op.amount,
                static_cast<std::int32_t>(rank),
                request,
                op.line,
                &cost};
            ScriptRank& receiver = all.state(op.peer).script;
            receiver.deliver({op.context, mail.sender, op.tag}, mail, *this);
            if (receiver.wakes()) all.make_ready(op.peer);
            return true;
        }

        /// It may be the sender's turn.
        void matched(Mail& mail, Picoseconds posted) {
            if (!is_large(mail.size)) return;
            const MessageCost& cost = *mail.cost;
            if (all.scripts_.large_sends == large::Rule::until_posted)
                all.complete(mail, large::until_posted(mail.arrival, posted, cost));
            mail.arrival = large::arrives(mail.arrival, posted, cost);
        }

        bool receive(const Mail& mail) {
            Endpoint receiver{self.cpu, self.receive_port};
            const MessageCost& cost = *mail.cost;
            if (all.scripts_.large_sends == large::Rule::until_received && mail.request >= 0)
                all.complete(mail, large::until_received(mail.arrival, receiver, cost));
            return wait_until(receiver.receive(mail.arrival, cost, on_core(all.cores_, rank)));
        }

        bool leave_collective() {
            all.cores_.hear(rank, AppEvent::leaves_collective, self.cpu);
            return true;
        }

        bool output(Bytes size) {
            all.join_output(self, size);
            return false;
        }

        bool end_iteration() {
            std::vector<Picoseconds>& ends = all.outcome_.iteration_ends;
            if (self.iterations == ends.size()) ends.push_back(0);
            ends[self.iterations] = std::max(ends[self.iterations], self.cpu);
            ++self.iterations;
            return true;
        }
    };

    State& state(Rank rank) { return ranks_[static_cast<std::size_t>(rank)]; }

    /// Messages under way point to it. Most are like the one before.
    const MessageCost& cost_of(const Op& send, bool near) {
        const Costs::value_type*& last = near ? last_near_ : last_far_;
        if (last == nullptr || std::get<Bytes>(last->first) != send.amount ||
            std::get<Traffic>(last->first) != send.traffic) {
            const auto [entry, is_new] = costs_.try_emplace({send.amount, near, send.traffic});
            if (is_new) entry->second = setting_.network.cost(send.amount, near, send.traffic);
            last = &*entry;
        }
        return last->second;
    }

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
        Turn turn{*this, rank, state(rank)};
        for (int steps = 0; steps < 128 && (by_time_.empty() || turn.now() <= by_time_.top().first);
             ++steps) {
            if (!turn.self.script.step(turn)) return;
            ++ops_;
        }
        make_ready(rank);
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

    /// Tells the sender, if it waits.
    void complete(const Mail& mail, Picoseconds time) {
        if (mail.request < 0) return;
        ScriptRank& sender = state(mail.sender).script;
        sender.complete(mail.request, time);
        if (sender.wakes()) make_ready(mail.sender);
    }

    void require_all_done() {
        std::string waiting;
        std::string unmatched;
        Rank stuck = 0;
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            ScriptRank& self = state(rank).script;
            if (self.sleeps_in() != nullptr && ++stuck <= 4) {
                waiting +=
                    scripts_.place(rank, self.sleeps_in()->line) + " waits for ever to " +
                    (self.waits_to_receive() ? "receive.\n" : "send a message larger than S.\n");
            }
            if (const auto message = self.oldest_unmatched(); message && unmatched.empty()) {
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
    Costs costs_;
    const Costs::value_type* last_near_ = nullptr;
    const Costs::value_type* last_far_ = nullptr;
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
