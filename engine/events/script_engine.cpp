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
    ScriptEngine(const Scripts& scripts, const Shard& shard)
        : scripts_(scripts),
          setting_(shard.setting),
          ranks_(static_cast<std::size_t>(scripts.ranks)),
          cores_(shard.cores),
          jitter_(setting_.network, shard.ranks.begin, shard.ranks.count(),
                  setting_.model->spec().seed) {}

    Outcome run(Progress& progress) {
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            stop_if_asked();
            cores_.start(rank);
            state(rank).script.load(scripts_.of(rank));
            make_ready(rank);
        }
        while (!in_turn_.empty() || !by_time_.empty()) {
            stop_if_asked();
            const Lane lane = next_lane();
            lane < scripts_.ranks ? take_turn<false>(lane) : take_turn<true>(lane);
            progress.fraction.store(std::min(ops_ / scripts_.ops, 0.99), std::memory_order_relaxed);
        }
        require_all_done();
        for (Rank rank = 0; rank < scripts_.ranks; ++rank) {
            state(rank).cpu = std::max(state(rank).cpu, writing_.ends);
            outcome_.finish_times.push_back(state(rank).cpu);
            outcome_.stolen.push_back(cores_.stolen(rank, state(rank).cpu));
        }
        return std::move(outcome_);
    }

  private:
    using Costs = std::map<std::tuple<Bytes, bool, Traffic>, MessageCost>;

    /// A script and its clock. The ranks' own lanes have their numbers, and those of scripts in
    /// the background follow.
    using Lane = Rank;

    struct State {
        ScriptRank script;
        Picoseconds cpu = 0;
        Picoseconds send_port = 0;
        Picoseconds receive_port = 0;
        std::size_t iterations = 0;
        std::int64_t outputs = 0;
    };

    /// A script in the background. It takes none of its rank's CPU time and meets no detours, but
    /// it sends through the same port. Its first message may come before it has started.
    struct Strand {
        using Name = std::tuple<Rank, std::int32_t, std::int64_t>;  ///< Rank, context and tag.

        Name name;
        State state{};
        std::int32_t request = -1;  ///< The rank's, which its end completes.
    };

    /// A rank that has come to an output.
    struct Writer {
        Rank rank;
        Bytes size;
        bool asynchronous;
    };

    /// One lane's steps. Each tells whether the lane can go on.
    template <bool in_background>
    struct Turn {
        ScriptEngine& all;
        Lane lane;
        Rank rank;
        State& self;

        [[nodiscard]] bool notes() const { return !in_background && all.cores_.records(); }

        [[nodiscard]] auto work() const {
            if constexpr (in_background) {
                return [](Picoseconds start, Picoseconds amount, Activity /*activity*/) {
                    return later(start, amount);
                };
            } else {
                return on_core(all.cores_, rank);
            }
        }

        [[nodiscard]] Picoseconds now() const { return self.cpu; }
        [[nodiscard]] bool is_large(Bytes size) const {
            return all.setting_.network.is_large(size);
        }
        static bool go_on() { return true; }
        static bool sleep() { return false; }

        bool end() {
            if constexpr (in_background) all.end_strand(lane);
            return false;
        }

        bool start(const Op& op) {
            all.start_strand(rank, op);
            return true;
        }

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
            Picoseconds& port = in_background ? all.state(rank).send_port : self.send_port;
            Endpoint sender{self.cpu, port};
            const Picoseconds leaves = notes() ? send_noted(sender, self.cpu, cost, all.cores_,
                                                            rank, {op.peer, op.amount, all.sent_})
                                               : sender.send(self.cpu, cost, work());
            const Mail mail{
                within_limit(later(leaves, cost.latency)) + (near ? 0 : all.jitter_.next(rank)),
                op.amount,
                static_cast<std::int32_t>(lane),
                request,
                op.line,
                &cost,
                all.sent_++};
            const Lane to = in_background ? all.lane_of({op.peer, op.context, op.tag}) : op.peer;
            ScriptRank& receiver = (in_background ? all.state(to) : all.own_state(to)).script;
            receiver.deliver({op.context, static_cast<std::int32_t>(rank), op.tag}, mail, *this);
            if (receiver.wakes()) all.make_ready(to);
            return true;
        }

        /// It may be the sender's turn.
        void matched(Mail& mail, Picoseconds posted) {
            const MessageCost& cost = *mail.cost;
            if (mail.request >= 0 && all.scripts_.large_sends == large::Rule::until_posted)
                all.complete(mail, large::until_posted(mail.arrival, posted, cost));
            if (is_large(mail.size)) mail.arrival = large::arrives(mail.arrival, posted, cost);
        }

        bool receive(const Mail& mail) {
            Endpoint receiver{self.cpu, self.receive_port};
            const MessageCost& cost = *mail.cost;
            if (all.scripts_.large_sends == large::Rule::until_received && mail.request >= 0)
                all.complete(mail, large::until_received(mail.arrival, receiver, cost));
            return wait_until(notes() ? receive_noted(receiver, mail.arrival, cost, all.cores_,
                                                      rank, {mail.sender, mail.size, mail.label})
                                      : receiver.receive(mail.arrival, cost, work()));
        }

        bool leave_collective() {
            all.cores_.hear(rank, AppEvent::leaves_collective, self.cpu);
            return true;
        }

        bool output(Bytes size, bool asynchronous) {
            return all.join_output({rank, size, asynchronous});
        }

        bool end_iteration() {
            std::vector<Picoseconds>& ends = all.outcome_.iteration_ends;
            if (self.iterations == ends.size()) ends.push_back(0);
            ends[self.iterations] = std::max(ends[self.iterations], self.cpu);
            ++self.iterations;
            return true;
        }
    };

    State& state(Lane lane) {
        if (lane < scripts_.ranks) [[likely]]
            return own_state(lane);
        return strand(lane).state;
    }
    State& own_state(Rank rank) { return ranks_[static_cast<std::size_t>(rank)]; }
    Strand& strand(Lane lane) { return strands_[static_cast<std::size_t>(lane - scripts_.ranks)]; }
    Rank rank_of(Lane lane) {
        return lane < scripts_.ranks ? lane : std::get<0>(strand(lane).name);
    }

    Lane lane_of(const Strand::Name& name) {
        const auto [entry, is_new] = lanes_.try_emplace(name);
        if (!is_new) return entry->second;
        if (spare_lanes_.empty()) {
            spare_lanes_.push_back(scripts_.ranks + std::ssize(strands_));
            strands_.emplace_back();
        }
        entry->second = spare_lanes_.back();
        spare_lanes_.pop_back();
        strand(entry->second) = {.name = name};
        return entry->second;
    }

    void start_strand(Rank rank, const Op& op) {
        const Lane lane = lane_of({rank, op.context, op.tag});
        strand(lane).request = op.request;
        state(lane).script.load(std::move(*op.script));
        state(lane).cpu = state(rank).cpu;
        make_ready(lane);
    }

    void end_strand(Lane lane) {
        const Strand& ended = strand(lane);
        complete({.sender = static_cast<std::int32_t>(rank_of(lane)), .request = ended.request},
                 ended.state.cpu);
        lanes_.erase(ended.name);
        spare_lanes_.push_back(lane);
    }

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

    void make_ready(Lane lane) {
        if (scripts_.ordered) {
            by_time_.emplace(state(lane).cpu, lane);
        } else {
            in_turn_.push_back(lane);
        }
    }

    Lane next_lane() {
        const Lane lane = scripts_.ordered ? by_time_.top().second : in_turn_.front();
        if (scripts_.ordered) {
            by_time_.pop();
        } else {
            in_turn_.pop_front();
        }
        return lane;
    }

    /// Unless lanes must act in the order of time, a turn ends only to keep one from piling up
    /// messages.
    template <bool in_background>
    void take_turn(Lane lane) {
        Turn<in_background> turn{*this, lane, rank_of(lane), state(lane)};
        for (int steps = 0; steps < 128 && (by_time_.empty() || turn.now() <= by_time_.top().first);
             ++steps) {
            if (!turn.self.script.step(turn)) return;
            ++ops_;
        }
        make_ready(lane);
    }

    /// Tells whether the rank can go on. The last to come starts the write, which tells those that
    /// wait for it when it ends.
    bool join_output(Writer writer) {
        if (state(writer.rank).outputs > outputs_) {
            early_.push_back(writer);
            return false;
        }
        hand_in(writer.rank);
        if (writers_ < scripts_.ranks) return writer.asynchronous;
        writers_ = 0;
        ++outputs_;
        writing_.write(setting_, writer.size, scripts_.ranks, writer.asynchronous);
        for (Rank rank = 0; !writer.asynchronous && rank < scripts_.ranks; ++rank) {
            state(rank).cpu = writing_.ends;
            make_ready(rank);
        }
        for (const Writer& early : std::exchange(early_, {})) {
            hand_in(early.rank);
            if (early.asynchronous) make_ready(early.rank);
        }
        return writer.asynchronous;
    }

    void hand_in(Rank rank) {
        State& self = state(rank);
        ++self.outputs;
        ++writers_;
        writing_.ready = std::max(writing_.ready, self.cpu);
        self.cpu = std::max(self.cpu, writing_.ends);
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
        for (Lane lane = 0; lane < scripts_.ranks + std::ssize(strands_); ++lane) {
            ScriptRank& self = state(lane).script;
            if (lane < scripts_.ranks && self.sleeps_in() != nullptr && ++stuck <= 4) {
                waiting += scripts_.place(lane, self.sleeps_in()->line) + " waits for ever " +
                           self.waits_for() + ".\n";
            }
            if (const auto message = self.oldest_unmatched(); message && unmatched.empty()) {
                unmatched = scripts_.place(rank_of(message->sender), message->line) +
                            " sends a message that rank " + std::to_string(rank_of(lane)) +
                            " never receives.\n";
            }
        }
        if (stuck > 4) waiting += "So do " + std::to_string(stuck - 4) + " more ranks.\n";
        require(waiting.empty() && unmatched.empty(),
                waiting + unmatched + (stuck > 0 ? "The run deadlocks. " : "") + scripts_.remedy);
    }

    const Scripts& scripts_;
    const Setting& setting_;
    std::vector<State> ranks_;
    std::deque<Strand> strands_;
    std::map<Strand::Name, Lane> lanes_;
    std::vector<Lane> spare_lanes_;
    Cores& cores_;
    Costs costs_;
    const Costs::value_type* last_near_ = nullptr;
    const Costs::value_type* last_far_ = nullptr;
    Jitter jitter_;
    std::deque<Lane> in_turn_;
    std::priority_queue<std::pair<Picoseconds, Lane>, std::vector<std::pair<Picoseconds, Lane>>,
                        std::greater<>>
        by_time_;
    Rank writers_ = 0;
    std::int64_t outputs_ = 0;   ///< Those that all ranks have come to.
    std::vector<Writer> early_;  ///< They have come to the next before all have to the last.
    Writing writing_;
    std::int64_t sent_ = 0;
    double ops_ = 0;
    Outcome outcome_;
};

}  // namespace

Job job_of(const Scripts& scripts) {
    return {
        .ranks = scripts.ranks, .whole = "its ranks run scripts", .run = [&](const Shard& shard) {
            return ScriptEngine(scripts, shard).run(shard.progress);
        }};
}

}  // namespace detour
