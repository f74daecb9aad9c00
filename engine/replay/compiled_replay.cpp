#include "engine/replay/compiled_replay.hpp"

#include "engine/replay/collective_calls.hpp"
#include "engine/replay/mailboxes.hpp"
#include "engine/replay/wiring.hpp"
#include "node/computation.hpp"
#include "node/foresight.hpp"

namespace detour {
namespace {

/// A trace, made ready for one shard.
struct Compiled {
    const Repertoire::Piece* piece;
    Wiring wiring;
};

/// Null for one that the scripts must run.
std::unique_ptr<Compiled> compile(const Replay& replay, Repertoire& repertoire,
                                  const Shard& shard) {
    Repertoire::Piece* piece = repertoire.of(replay, shard.setting);
    if (piece == nullptr) return nullptr;
    std::optional<Wiring> wiring = Wiring::of(piece->roles, piece->matches, replay.trace().seating,
                                              shard.setting.network, shard.ranks);
    if (!wiring) return nullptr;
    return std::make_unique<Compiled>(Compiled{piece, std::move(*wiring)});
}

const Role& role_of(Rank rank, const Replay& replay, const Roles& roles) {
    return roles.roles[static_cast<std::size_t>(replay.trace().seating.role_of(rank))];
}

/// Plays traces on one shard's ranks. No rank's time in a trace depends on a later trace, so each
/// can be played to its end before the next.
class Troupe {
  public:
    Troupe(const Shard& shard, double steps)
        : stage_(shard),
          seats_(stage_.count()),
          mailboxes_(0),
          foresight_(shard.cores),
          progress_(shard.post.here() == 0 ? &shard.progress : nullptr),
          steps_in_all_(steps) {
        for (Rank rank = stage_.own.begin; Seat& seat : seats_) seat.player.rank = rank++;
    }

    /// Tells whether all ranks of all shards came to the end.
    bool play(const Replay& replay, const Compiled& compiled) {
        const Roles& roles = compiled.piece->roles;
        matches_ = &compiled.piece->matches;
        mailboxes_ = Mailboxes(seats_.size());
        collectives_.reset();
        if (roles.sorts_of_collectives > 0)
            collectives_ = std::make_unique<CollectiveCalls>(replay, roles, stage_);
        std::size_t slots = 0;
        for (const Seat& seat : seats_) slots += role_of(seat.player.rank, replay, roles).slots;
        slots_.resize(slots);
        Picoseconds* free_slots = slots_.data();
        for (std::size_t place = 0; Seat& seat : seats_) {
            const Role& role = role_of(seat.player.rank, replay, roles);
            seat.next = role.steps.data();
            seat.wires = compiled.wiring.wires(place);
            seat.slots = std::exchange(free_slots, free_slots + role.slots);
            stage_.ready.add(place++);
        }
        playing_ = stage_.own.count();
        return stage_.courier.run(*this);
    }

    Outcome outcome() && {
        for (const Seat& seat : seats_) outcome_.finish_times.push_back(seat.player.cpu);
        return std::move(outcome_);
    }

    // What the courier asks for.

    void work(std::int64_t steps) {
        while (steps > 0) {
            stop_if_asked();
            const std::size_t place = stage_.ready.take();
            if (place == ReadySet::none) break;
            if (foresight_.helps() && place / ReadySet::bits != foreseen_) foresee(place);
            steps -= take_turn(place);
        }
        if (progress_ == nullptr) return;
        progress_->fraction.store(std::min(static_cast<double>(steps_) / steps_in_all_, 0.99),
                                  std::memory_order_relaxed);
    }

    [[nodiscard]] bool any_ready() const { return stage_.ready.any(); }
    [[nodiscard]] std::int64_t backlog() const {
        return mailboxes_.aside() + (collectives_ ? collectives_->unmatched() : 0);
    }
    [[nodiscard]] bool is_done() const { return playing_ == 0 && backlog() == 0; }

    void read(Courier::Letter letter, const Bag& bag, std::size_t& place) {
        if (letter != Courier::Letter::time) return collectives_->read(letter, bag, place);
        const auto [rank, ticket, time] = take<Notice>(bag, place);
        tell(rank, ticket, time);
    }

  private:
    using Wire = Wiring::Wire;

    /// A turn ends after so many steps, to keep a rank that never waits from piling up messages.
    static constexpr std::int64_t longest_turn = 64;
    /// What a turn costs beside the steps that it passes, at least.
    static constexpr std::int64_t turn_as_steps = 3;

    struct alignas(64) Seat {
        Player player;
        const RoleStep* next = nullptr;  ///< Null at the end.
        const Wire* wires = nullptr;
        Picoseconds* slots = nullptr;
        std::size_t iterations = 0;
    };

    /// A time for a mailbox on another shard.
    struct Notice {
        std::int32_t rank;
        Ticket ticket;
        Picoseconds time;
    };

    /// For the ranks whose turns follow that one's.
    [[gnu::noinline]] void foresee(std::size_t place) {
        static_assert(ReadySet::bits <= Foresight::room);
        foreseen_ = place / ReadySet::bits;
        stage_.ready.preview([this](std::size_t next) {
            const Seat& seat = seats_[next];
            if (seat.next != nullptr && seat.next->kind != RoleStep::collective)
                foresight_.expect(seat.player.rank, seat.player.cpu, seat.next->amount);
        });
        foresight_.fetch();
    }

    /// Returns what it has cost, in steps.
    [[gnu::noinline]] std::int64_t take_turn(std::size_t place) {
        Seat& seat = seats_[place];
        if (seat.next == nullptr) return turn_as_steps;
        Picoseconds* slots = seat.slots;
        const RoleStep* step = seat.next;
        std::int64_t left = longest_turn;
        for (; left > 0 && take_step(*step, seat, place, slots, left); --left) ++step;
        if (left <= 0) stage_.ready.add(place);
        const std::int64_t passed = step - seat.next;
        steps_ += passed;
        seat.next = step->kind == RoleStep::end ? nullptr : step;
        if (seat.next == nullptr) --playing_;
        return std::max(longest_turn - left, passed + turn_as_steps);
    }

    /// Tells whether the rank has passed it. A collective takes more of what is `left` of the turn.
    [[gnu::always_inline]] bool take_step(const RoleStep& step, Seat& seat, std::size_t place,
                                          Picoseconds* slots, std::int64_t& left) {
        Player& player = seat.player;
        switch (step.kind) {
            case RoleStep::compute:
                player.cpu = std::max(player.cpu,
                                      compute(stage_.cores, player.rank, player.cpu, step.amount));
                return true;
            case RoleStep::post:
                slots[step.slot] = player.cpu;
                post(step, seat.wires[step.way], player);
                return true;
            case RoleStep::send:
                slots[step.slot] = send(step, seat.wires[step.way], player);
                return true;
            case RoleStep::receive:
                return receive(step, seat.wires[step.way], player, place, slots[step.slot]);
            case RoleStep::complete:
                return complete(step, seat.wires[step.way], player, place, slots[step.slot]);
            case RoleStep::collective:
                return call_collective(step, seat, left);
            case RoleStep::end:
                break;
        }
        return false;
    }

    [[nodiscard]] const Matches::Match& match(Wire wire, const RoleStep& step) const {
        return (*matches_)[wire.matches + step.turn];
    }

    [[gnu::always_inline]] void post(const RoleStep& step, Wire wire, const Player& player) {
        if (wire.has_peer())
            tell(player.rank + wire.distance, match(wire, step).ticket, player.cpu);
    }

    /// Returns when the message arrives.
    [[gnu::always_inline]] Picoseconds send(const RoleStep& step, Wire wire, Player& player) {
        if (!wire.has_peer()) return 0;
        const Rank peer = player.rank + wire.distance;
        const auto [ticket, price] = match(wire, step);
        const Picoseconds arrival = stage_.send(player, *price, peer, ticket);
        tell(peer, ticket, arrival);
        return arrival;
    }

    [[gnu::always_inline]] bool receive(const RoleStep& step, Wire wire, Player& player,
                                        std::size_t place, const Picoseconds& posted) {
        if (!wire.has_peer()) return true;
        Picoseconds arrival = mailboxes_.take(place, step.ticket);
        if (arrival == Mailboxes::none) return false;
        const Price& price = *match(wire, step).price;
        if (price.is_large) arrival = large::arrives(arrival, posted, price.cost);
        stage_.receive(player, arrival, price, player.rank + wire.distance, step.ticket);
        return true;
    }

    [[gnu::always_inline]] bool complete(const RoleStep& step, Wire wire, Player& player,
                                         std::size_t place, Picoseconds arrival) {
        if (!wire.has_peer()) return true;
        const Picoseconds posted = mailboxes_.take(place, step.ticket);
        if (posted == Mailboxes::none) return false;
        const Price& price = *match(wire, step).price;
        player.cpu = std::max(player.cpu, large::until_posted(arrival, posted, price.cost));
        return true;
    }

    [[gnu::always_inline]] void tell(Rank rank, Ticket ticket, Picoseconds time) {
        if (ticket == no_ticket) return;
        const std::size_t place = stage_.place_of(rank);
        if (place >= stage_.count()) return mail({static_cast<std::int32_t>(rank), ticket, time});
        if (mailboxes_.put(place, ticket, time)) stage_.ready.add(place);
    }

    [[gnu::noinline]] void mail(Notice notice) {
        stage_.courier.mail_to(notice.rank, Courier::Letter::time, notice);
    }

    [[gnu::always_inline]] bool call_collective(const RoleStep& step, Seat& seat,
                                                std::int64_t& left) {
        std::int64_t rest = left;  // A copy, so that the other steps have theirs in a register.
        const Itinerary* through = collectives_->call(seat.player, step, rest);
        left = rest;
        if (through == nullptr) return false;
        if (through->has_team)
            stage_.cores.hear(seat.player.rank, AppEvent::leaves_collective, seat.player.cpu);
        if (through->spans_machine) {
            std::vector<Picoseconds>& ends = outcome_.iteration_ends;
            if (seat.iterations == ends.size()) ends.push_back(0);
            ends[seat.iterations] = std::max(ends[seat.iterations], seat.player.cpu);
            ++seat.iterations;
        }
        return true;
    }

    Stage stage_;
    std::vector<Seat> seats_;
    Mailboxes mailboxes_;
    Foresight foresight_;
    std::size_t foreseen_ = ReadySet::none;         ///< A word of the ready set.
    std::vector<Picoseconds> slots_;                ///< Rank after rank.
    std::unique_ptr<CollectiveCalls> collectives_;  ///< If the trace has any.
    const Matches* matches_ = nullptr;
    Rank playing_ = 0;
    Progress* progress_;
    double steps_in_all_;
    std::int64_t steps_ = 0;
    Outcome outcome_;
};

}  // namespace

bool repays_compiling(const Scripts& scripts) {
    return !scripts.ordered() && !scripts.traces.empty() &&
           std::ranges::all_of(scripts.traces, [&](const std::shared_ptr<const Replay>& replay) {
               return scripts.ranks >= 2 * replay->trace().roles();
           });
}

CompiledRun replay_compiled(const Scripts& scripts, Repertoire& repertoire, const Shard& shard) {
    std::map<const Replay*, std::unique_ptr<Compiled>> compiled;
    bool is_whole = true;
    double steps = 1;
    for (const std::shared_ptr<const Replay>& replay : scripts.traces) {
        const auto [entry, is_new] = compiled.try_emplace(replay.get());
        if (is_new) entry->second = compile(*replay, repertoire, shard);
        is_whole = entry->second != nullptr;
        if (!is_whole) break;
        const Roles& roles = entry->second->piece->roles;
        for (Rank rank = shard.ranks.begin; rank < shard.ranks.end; ++rank)
            steps += static_cast<double>(role_of(rank, *replay, roles).steps.size());
    }
    // No shard adds to the matches after this exchange.
    if (shard.post.exchange(is_whole ? 1 : 0) == 0) return {.ending = CompiledRun::refused};
    Troupe troupe(shard, steps);
    for (const std::shared_ptr<const Replay>& replay : scripts.traces) {
        if (!troupe.play(*replay, *compiled[replay.get()])) return {.ending = CompiledRun::stuck};
    }
    return {.outcome = std::move(troupe).outcome()};
}

}  // namespace detour
