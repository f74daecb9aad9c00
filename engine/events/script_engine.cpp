#include <deque>
#include <map>
#include <queue>

#include "engine/events/courier.hpp"
#include "engine/events/prices.hpp"
#include "engine/events/script_faults.hpp"
#include "engine/events/script_outputs.hpp"
#include "engine/events/script_shard.hpp"
#include "node/computation.hpp"

namespace detour {

class ScriptShard::Engine {
  public:
    Engine(const Shard& shard, Jitter& jitter)
        : setting_(shard.setting),
          post_(shard.post),
          own_(shard.ranks),
          ranks_(static_cast<std::size_t>(own_.count())),
          cores_(shard.cores),
          prices_(setting_.network),
          jitter_(jitter),
          courier_(post_, 4096),
          outputs_(shard, courier_,
                   {.clock = [this](Rank rank) -> Picoseconds& { return own_state(rank).cpu; },
                    .make_ready = [this](Rank rank) { make_ready(rank); }}),
          progress_(post_.here() == 0 ? &shard.progress : nullptr) {}

    /// Returns when its slowest rank ends each iteration.
    std::vector<Picoseconds> run(const Scripts& scripts, Clocks clocks, PartOfRun part) {
        scripts_ = &scripts;
        ordered_ = scripts.ordered();
        part_ = part;
        steps_ = 0;
        running_ = own_.count();
        for (std::size_t i = 0; State& self : ranks_) {
            stop_if_asked();
            const Rank rank = own_.begin + static_cast<Rank>(i);
            self.script.load(scripts.of(rank));
            self.cpu = clocks.cpu[i];
            self.send_port = clocks.send_port[i];
            self.receive_port = clocks.receive_port[i++];
            self.iterations = 0;
            make_ready(rank);
        }
        if (!courier_.run(*this)) faults().report(scripts, post_);
        for (std::size_t i = 0; const State& self : ranks_) {
            clocks.cpu[i] = std::max(self.cpu, outputs_.ends());
            clocks.send_port[i] = self.send_port;
            clocks.receive_port[i++] = self.receive_port;
        }
        return std::exchange(iteration_ends_, {});
    }

    // What the courier asks for.

    void work(std::int64_t steps) {
        for (const std::int64_t last = steps_ + steps; steps_ < last && any_ready();) {
            stop_if_asked();
            const Lane lane = next_lane();
            steps_ += lane < scripts_->ranks ? take_turn<false>(lane) : take_turn<true>(lane);
        }
        if (progress_ == nullptr) return;
        const double in_all = scripts_->ops * static_cast<double>(own_.count()) /
                              static_cast<double>(scripts_->ranks);
        const double done = std::min(static_cast<double>(steps_) / in_all, 0.99);
        progress_->fraction.store(part_.from + (done * (part_.to - part_.from)),
                                  std::memory_order_relaxed);
    }

    [[nodiscard]] bool any_ready() const { return !in_turn_.empty() || !by_time_.empty(); }
    [[nodiscard]] std::int64_t backlog() const { return unmatched_; }
    [[nodiscard]] bool is_done() const { return running_ == 0 && unmatched_ == 0; }

    void read(Courier::Letter letter, const Bag& bag, std::size_t& place) {
        if (letter == Letter::message) return deliver(take<Message>(bag, place));
        if (letter == Letter::receipt) return complete(take<Receipt>(bag, place));
        outputs_.read(letter, bag, place);
    }

    /// For `ScriptRank::deliver`. It may be any lane's turn.
    void matched(Mail& mail, Picoseconds posted) {
        const MessageCost& cost = *mail.cost;
        --unmatched_;
        if (mail.request >= 0 && scripts_->large_sends == large::Rule::until_posted)
            complete({mail.sender, mail.request, large::until_posted(mail.arrival, posted, cost)});
        if (setting_.network.is_large(mail.size))
            mail.arrival = large::arrives(mail.arrival, posted, cost);
    }

  private:
    using Letter = Courier::Letter;

    struct Message {
        Rank receiver;
        Envelope envelope;
        Picoseconds arrival;
        Bytes size;
        std::int64_t line;
        std::int64_t label;
        std::int32_t request;
        Traffic traffic;
    };

    /// A send that has waited for its receiver is complete.
    struct Receipt {
        std::int32_t sender;
        std::int32_t request;
        Picoseconds time;
    };

    /// A script and its clock. The ranks' own lanes have their numbers, and those of scripts in
    /// the background follow.
    using Lane = Rank;

    struct State {
        ScriptRank script;
        Picoseconds cpu = 0;
        Picoseconds send_port = 0;
        Picoseconds receive_port = 0;
        std::size_t iterations = 0;
        std::int64_t sent = 0;  ///< Labels its messages.
    };

    /// A script in the background. It takes none of its rank's CPU time and meets no detours, but
    /// it sends through the same port. Its first message may come before it has started.
    struct Strand {
        using Name = std::tuple<Rank, std::int32_t, std::int64_t>;  ///< Rank, context and tag.

        Name name;
        State state{};
        std::int32_t request = -1;  ///< The rank's, which its end completes.
    };

    /// One lane's steps. Each tells whether the lane can go on.
    template <bool in_background>
    struct Turn {
        Engine& all;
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
            if constexpr (in_background) {
                all.end_strand(lane);
            } else {
                --all.running_;
            }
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
            const MessageCost& cost = all.prices_.of(op.amount, near, op.traffic).cost;
            State& own = in_background ? all.own_state(rank) : self;
            const std::int64_t label = own.sent++;
            Endpoint sender{self.cpu, own.send_port};
            const Picoseconds leaves = notes() ? send_noted(sender, self.cpu, cost, all.cores_,
                                                            rank, {op.peer, op.amount, label})
                                               : sender.send(self.cpu, cost, work());
            const Picoseconds arrival =
                within_limit(later(leaves, cost.latency)) + (near ? 0 : all.jitter_.next(rank));
            const Envelope envelope{op.context, static_cast<std::int32_t>(rank), op.tag};
            if (!all.own_.contains(op.peer)) {
                all.courier_.mail_to(op.peer, Letter::message,
                                     Message{op.peer, envelope, arrival, op.amount, op.line, label,
                                             request, op.traffic});
                return true;
            }
            const Lane to = in_background ? all.lane_of({op.peer, op.context, op.tag}) : op.peer;
            all.deliver(to, in_background ? all.state(to) : all.own_state(to), envelope,
                        {arrival, op.amount, static_cast<std::int32_t>(lane), request, op.line,
                         &cost, label});
            return true;
        }

        void matched(Mail& mail, Picoseconds posted) { all.matched(mail, posted); }

        bool receive(const Mail& mail) {
            Endpoint receiver{self.cpu, self.receive_port};
            const MessageCost& cost = *mail.cost;
            if (all.scripts_->large_sends == large::Rule::until_received && mail.request >= 0)
                all.complete({mail.sender, mail.request,
                              large::until_received(mail.arrival, receiver, cost)});
            return wait_until(notes() ? receive_noted(receiver, mail.arrival, cost, all.cores_,
                                                      rank, {mail.sender, mail.size, mail.label})
                                      : receiver.receive(mail.arrival, cost, work()));
        }

        bool leave_collective() {
            all.cores_.hear(rank, AppEvent::leaves_collective, self.cpu);
            return true;
        }

        bool output(Bytes size, bool asynchronous) {
            return all.outputs_.join({rank, size, asynchronous});
        }

        bool end_iteration() {
            std::vector<Picoseconds>& ends = all.iteration_ends_;
            if (self.iterations == ends.size()) ends.push_back(0);
            ends[self.iterations] = std::max(ends[self.iterations], self.cpu);
            ++self.iterations;
            return true;
        }
    };

    State& state(Lane lane) {
        if (lane < scripts_->ranks) [[likely]]
            return own_state(lane);
        return strand(lane).state;
    }
    State& own_state(Rank rank) { return ranks_[static_cast<std::size_t>(rank - own_.begin)]; }
    Strand& strand(Lane lane) { return strands_[static_cast<std::size_t>(lane - scripts_->ranks)]; }
    Rank rank_of(Lane lane) {
        return lane < scripts_->ranks ? lane : std::get<0>(strand(lane).name);
    }

    Lane lane_of(const Strand::Name& name) {
        const auto [entry, is_new] = lanes_.try_emplace(name);
        if (!is_new) return entry->second;
        if (spare_lanes_.empty()) {
            spare_lanes_.push_back(scripts_->ranks + std::ssize(strands_));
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
        complete({static_cast<std::int32_t>(rank_of(lane)), ended.request, ended.state.cpu});
        lanes_.erase(ended.name);
        spare_lanes_.push_back(lane);
    }

    void make_ready(Lane lane) {
        if (ordered_) {
            by_time_.emplace(state(lane).cpu, lane);
        } else {
            in_turn_.push_back(lane);
        }
    }

    Lane next_lane() {
        const Lane lane = ordered_ ? by_time_.top().second : in_turn_.front();
        if (ordered_) {
            by_time_.pop();
        } else {
            in_turn_.pop_front();
        }
        return lane;
    }

    /// Unless lanes must act in the order of time, a turn ends only to keep one from piling up
    /// messages. Returns the number of its steps.
    template <bool in_background>
    [[gnu::flatten]] int take_turn(Lane lane) {
        Turn<in_background> turn{*this, lane, rank_of(lane), state(lane)};
        int steps = 0;
        for (; steps < 128 && (!ordered_ || by_time_.empty() || turn.now() <= by_time_.top().first);
             ++steps) {
            if (!turn.self.script.step(turn)) return steps;
        }
        make_ready(lane);
        return steps;
    }

    void deliver(const Message& message) {
        const auto& [receiver, envelope, arrival, size, line, label, request, traffic] = message;
        const bool near = setting_.network.near(envelope.source, receiver);
        deliver(receiver, own_state(receiver), envelope,
                {arrival, size, envelope.source, request, line,
                 &prices_.of(size, near, traffic).cost, label});
    }

    [[gnu::always_inline]] void deliver(Lane lane, State& receiver, Envelope envelope,
                                        const Mail& mail) {
        ++unmatched_;
        receiver.script.deliver(envelope, mail, *this);
        if (receiver.script.wakes()) make_ready(lane);
    }

    void complete(Receipt receipt) {
        const Lane lane = receipt.sender;
        if (lane < scripts_->ranks && !own_.contains(lane))
            return courier_.mail_to(lane, Letter::receipt, receipt);
        ScriptRank& sender = state(lane).script;
        sender.complete(receipt.request, receipt.time);
        if (sender.wakes()) make_ready(lane);
    }

    ScriptFaults faults() {
        ScriptFaults found;
        // Of several, the first sender's is named, since the cut decides which is the oldest.
        const auto note_unmatched = [&](Lane lane) {
            const std::vector<Mail> left = state(lane).script.unmatched();
            const auto first = std::ranges::min_element(left, {}, &Mail::sender);
            if (first != left.end())
                found.never_receives(rank_of(lane), rank_of(first->sender), first->line);
        };
        for (Rank rank = own_.begin; rank < own_.end; ++rank) {
            ScriptRank& self = own_state(rank).script;
            if (const Op* wait = self.sleeps_in()) found.waits(rank, wait->line, self.waits_for());
            note_unmatched(rank);
        }
        for (Lane i = 0; i < std::ssize(strands_); ++i) note_unmatched(scripts_->ranks + i);
        return found;
    }

    const Scripts* scripts_ = nullptr;
    bool ordered_ = false;
    const Setting& setting_;
    Post& post_;
    Ranks own_;
    std::vector<State> ranks_;
    std::deque<Strand> strands_;
    std::map<Strand::Name, Lane> lanes_;
    std::vector<Lane> spare_lanes_;
    Cores& cores_;
    Prices prices_;
    Jitter& jitter_;
    Courier courier_;
    ScriptOutputs outputs_;
    Progress* progress_;
    PartOfRun part_;
    std::int64_t steps_ = 0;
    std::deque<Lane> in_turn_;
    std::priority_queue<std::pair<Picoseconds, Lane>, std::vector<std::pair<Picoseconds, Lane>>,
                        std::greater<>>
        by_time_;
    Rank running_ = 0;            ///< The ranks whose scripts have not ended.
    std::int64_t unmatched_ = 0;  ///< The messages that have come, and have no receive yet.
    std::vector<Picoseconds> iteration_ends_;
};

ScriptShard::ScriptShard(const Shard& shard, Jitter& jitter)
    : engine_(std::make_unique<Engine>(shard, jitter)) {}

ScriptShard::~ScriptShard() = default;

std::vector<Picoseconds> ScriptShard::run(const Scripts& scripts, Clocks clocks, PartOfRun part) {
    return engine_->run(scripts, clocks, part);
}

}  // namespace detour
