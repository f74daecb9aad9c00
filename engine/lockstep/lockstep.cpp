#include "engine/lockstep/lockstep.hpp"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "engine/lockstep/machine_state.hpp"
#include "motifs/patterns/program_script.hpp"

namespace detour {
namespace {

constexpr std::size_t most_put_off = 64;

/// Below this many ranks a thread, waiting for each other costs more than the thread gains.
Rank least_ranks_per_worker(const NodeModel& model) {
    if (model.any_stepped()) return 64;
    return model.plan(0).needs_windows() ? 512 : 2048;
}

/// The ranks that take a step together: whole nodes where they fit, so that their own rounds stay
/// in the cache.
Rank piece_on(const Network& network) {
    const Rank per_node = network.has_near() ? network.ranks_per_node : 1;
    return Rank{most_lanes} - (per_node <= Rank{most_lanes} ? Rank{most_lanes} % per_node : 0);
}

/// What a wavefront counts for in the progress.
double as_rounds(const Wavefront& wave) {
    return static_cast<double>(wave.octants) * static_cast<double>(wave.blocks);
}

/// The end of an iteration counts as one.
double rounds_in_all(const Program& program, const PricedRounds& rounds) {
    auto each = static_cast<double>(rounds.rounds + 1);
    for (const Phase& phase : program.phases) {
        if (const auto* wave = std::get_if<Wavefront>(&phase)) each += as_rounds(*wave);
    }
    return each * static_cast<double>(program.iterations);
}

/// One shard's ranks. Steps are put off until a message has to leave its piece of the ranks, and
/// then all applied to one piece after another, while that piece is in the first-level cache.
class Worker {
  public:
    Worker(const Program& program, const PricedRounds& rounds, const Shard& shard)
        : program_(program),
          rounds_(rounds),
          shard_(shard),
          ranks_(shard.ranks),
          piece_(piece_on(shard.setting.network)),
          state_(shard, rounds),
          border_(shard.post),
          iteration_ends_(static_cast<std::size_t>(program.iterations)),
          rounds_in_all_(rounds_in_all(program, rounds)) {}

    /// Without the stolen times.
    Outcome run() {
        for_each_rank([this](Rank rank) { shard_.cores.start(rank); });
        for (std::int64_t iteration = 0; iteration < program_.iterations; ++iteration) {
            for (std::size_t phase = 0; phase < program_.phases.size(); ++phase)
                take_phase(phase, iteration);
            end_iteration(iteration);
        }
        wait_for_write();
        apply();
        Outcome outcome;
        outcome.finish_times = state_.take_clocks();
        outcome.iteration_ends = std::move(iteration_ends_);
        return outcome;
    }

  private:
    template <class Action>
    void put_off(Ranks touched, Action action) {
        steps_.emplace_back(std::move(action));
        touched_ = touched_.joined(touched);
    }

    template <class Action>
    void for_each_rank(Action action) {
        put_off(ranks_, [action](Ranks ranks) {
            for (Rank rank = ranks.begin; rank < ranks.end; ++rank) action(rank);
        });
    }

    /// A round of a tree or a pipeline costs only the stretch of ranks that take part.
    void apply() {
        const Ranks mine = std::exchange(touched_, {}).within(ranks_);
        Rank first = mine.begin - ((mine.begin - ranks_.begin) % piece_);
        for (; mine.count() > 0 && first < mine.end; first += piece_) {
            stop_if_asked();
            const Ranks piece = mine.within({.begin = first, .end = first + piece_});
            for (const auto& step : steps_) step(piece);
        }
        steps_.clear();
    }

    /// Whether no message of a round leaves its piece, on any shard.
    [[nodiscard]] bool keeps_within_pieces(const PricedRound& round) const {
        const Rank share = shard_.post.shards() == 1 ? piece_ : shard_.post.cut().share();
        return std::ranges::all_of(round, [&](const Exchange& exchange) {
            return exchange.block > 0 && piece_ % exchange.block == 0 &&
                   share % exchange.block == 0;
        });
    }

    [[nodiscard]] double fraction_done() const { return rounds_done_ / rounds_in_all_; }

    void count_round() {
        ++rounds_done_;
        if (ranks_.begin == 0)
            shard_.progress.fraction.store(fraction_done(), std::memory_order_relaxed);
    }

    void take_phase(std::size_t index, std::int64_t iteration) {
        const Phase& phase = program_.phases[index];
        if (const auto* work = std::get_if<Compute>(&phase)) {
            compute(work->duration, work->how, work->draws.value_or(index), iteration, work->share,
                    work->only);
        } else if (const auto* output = std::get_if<Output>(&phase)) {
            if (output->due(iteration)) write(*output);
        } else if (const auto* wave = std::get_if<Wavefront>(&phase)) {
            // It keeps few ranks busy in any one round.
            apply();
            const double before = fraction_done();
            rounds_done_ += as_rounds(*wave);
            state_.run(wavefront_scripts(*wave, program_.ranks, key_of(index), iteration),
                       {before, fraction_done()});
        } else {
            communicate(std::get<Communication>(phase), index, iteration);
        }
    }

    [[nodiscard]] RandomKey key_of(std::size_t phase) const {
        return phase_key(compute_key(shard_.cores.model().spec().seed), phase);
    }

    void compute(const Duration& duration, const Parallel& how, std::size_t phase,
                 std::int64_t iteration, Share share, Ranks who) {
        const RandomKey key = key_of(phase);
        put_off(who.within(ranks_),
                [this, &duration, &how, key, iteration, share, who](Ranks ranks) {
                    if (const Ranks some = ranks.within(who); some.count() > 0)
                        state_.compute(some, duration, how, key, iteration, share);
                });
    }

    void communicate(const Communication& communication, std::size_t phase,
                     std::int64_t iteration) {
        const auto& [pattern, collective, overlapped] = communication;
        for (std::int64_t k = 0; k < pattern.rounds; ++k) {
            const std::shared_ptr<const PricedRound> round = rounds_.of(phase, k);
            Flight flight{.round = *round, .stamps = state_.stamps(side_)};
            const auto take = [&](auto step, Ranks Exchange::* who) {
                Ranks touched;
                for (const Exchange& exchange : *round) touched = touched.joined(exchange.*who);
                if (touched.within(ranks_).count() == 0) return;
                put_off(touched, [this, step, flight, held = round](Ranks ranks) {
                    std::invoke(step, state_, ranks, flight);
                });
            };
            const bool has_large = std::ranges::any_of(*round, &PricedExchange::is_large);
            if (has_large && rounds_.posts) take(&MachineState::post, &Exchange::receivers);
            take(&MachineState::send, &Exchange::senders);
            if (overlapped)
                compute(*overlapped, in_one_piece, phase, iteration, {k, pattern.rounds}, ranks_);
            const bool local = keeps_within_pieces(*round);
            if (!local) apply();
            // The other side is idle now, and a piece receives before it next sends on that side.
            if (!local && shard_.post.shards() > 1 &&
                border_.carry(*round, rounds_.keeps(phase, k), flight.stamps,
                              state_.stamps(1 - side_)))
                flight.border = &border_;
            take(&MachineState::receive, &Exchange::receivers);
            // A linear gather's root and its next sender are far apart, with nothing between.
            if (touched_.count() == 1) apply();
            if (has_large) {
                if (!local) apply();
                if (flight.border != nullptr) border_.carry_back(*round, flight.stamps);
                take(&MachineState::complete, &Exchange::senders);
            }
            // Other pieces may have yet to read this side.
            if (!local) side_ = 1 - side_;
            if (steps_.size() > most_put_off) apply();
            count_round();
        }
        if (!collective || !shard_.cores.model().spec().scheduler->listens()) return;
        for_each_rank([this](Rank rank) {
            shard_.cores.hear(rank, AppEvent::leaves_collective, *state_.clock(rank));
        });
    }

    void note_latest(Picoseconds& time) {
        put_off(ranks_, [this, &time](Ranks ranks) {
            const auto count = static_cast<std::size_t>(ranks.count());
            time = std::max(time, within_limit(latest(state_.clock(ranks.begin), count)));
        });
    }

    void write(const Output& output) {
        note_latest(writing_.ready);
        wait_for_write();
        apply();
        writing_.ready = -shard_.post.exchange(-writing_.ready);
        const bool writes = shard_.post.here() == 0;
        if (writes)
            writing_.write(shard_.setting, output.size, program_.ranks, output.asynchronous);
        writing_.ends = shard_.post.exchange(writes ? writing_.ends : never);
        if (!output.asynchronous) wait_for_write();
    }

    void wait_for_write() {
        if (writing_.ends == 0) return;
        for_each_rank([this, ends = writing_.ends](Rank rank) {
            *state_.clock(rank) = std::max(*state_.clock(rank), ends);
        });
    }

    void end_iteration(std::int64_t iteration) {
        note_latest(iteration_ends_[static_cast<std::size_t>(iteration)]);
        count_round();
        // In a program without messages nothing else applies them.
        if (steps_.size() > most_put_off) apply();
    }

    const Program& program_;
    const PricedRounds& rounds_;
    const Shard& shard_;
    Ranks ranks_;
    Rank piece_;
    MachineState state_;
    Border border_;
    Writing writing_;
    std::vector<Picoseconds> iteration_ends_;
    std::vector<std::function<void(Ranks)>> steps_;
    Ranks touched_;
    int side_ = 0;
    double rounds_in_all_;
    double rounds_done_ = 0;
};

}  // namespace

Job job_of(const Program& program, const Setting& setting) {
    const NodeModel& model = *setting.model;
    const auto rounds = std::make_shared<const PricedRounds>(program, setting.network);
    const Rank least = least_ranks_per_worker(model);
    return {.ranks = program.ranks,
            .least = std::max<Rank>(least / model.layout().threads, 8),
            .piece = piece_on(setting.network),
            .whole = {},
            .run = [&program, rounds](const Shard& shard) {
                // The messages' memory is free again before that of the stolen times is needed.
                Outcome outcome = Worker(program, *rounds, shard).run();
                return with_stolen_times(std::move(outcome), shard);
            }};
}

double lockstep_bytes(const Setting& setting, const Program& program) {
    const NodeModel& model = *setting.model;
    const PricedRounds needs(program, setting.network);
    // A clock, its mail, and both sides of the stamps.
    const std::size_t arrays = 3 + (2 * needs.exchanges) + (needs.send_port ? 1 : 0) +
                               (needs.receive_port ? 1 : 0) + (needs.posts ? 1 : 0);
    const std::size_t per_rank = (arrays * sizeof(Picoseconds)) + (needs.scripts ? 1024 : 0);
    return (static_cast<double>(per_rank) * static_cast<double>(program.ranks)) +
           Cores::bytes_for(model, program.ranks) +
           (sizeof(Picoseconds) * static_cast<double>(program.iterations));
}

}  // namespace detour
