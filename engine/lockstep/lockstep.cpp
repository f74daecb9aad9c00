#include "engine/lockstep/lockstep.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "core/team.hpp"
#include "engine/lockstep/machine_state.hpp"

namespace detour {
namespace {

/// Below this many ranks a thread, waiting for each other costs more than the thread gains.
constexpr Rank least_ranks_per_worker = 2048;
constexpr std::size_t most_put_off = 64;

/// How the ranks are cut into threads' shares, and each share into pieces.
struct Cut {
    Rank share;
    Rank piece;

    /// Whether no message of a round leaves its piece.
    [[nodiscard]] bool keeps_within(const PricedRound& round) const {
        return std::ranges::all_of(round, [this](const Exchange& exchange) {
            return exchange.block > 0 && piece % exchange.block == 0 && share % exchange.block == 0;
        });
    }
};

void raise_to(Picoseconds& shared, Picoseconds time) {
    const std::atomic_ref value(shared);
    Picoseconds known = value.load(std::memory_order_relaxed);
    while (known < time && !value.compare_exchange_weak(known, time)) {
    }
}

/// One thread's ranks. Steps are put off until the threads have to meet, and then all applied to
/// one piece of the ranks after another, while that piece is in the first-level cache.
class Worker {
  public:
    Worker(const Program& program, const Setting& setting, const PricedRounds& rounds,
           MachineState& state, Cut cut, Rank number, Team& team, Writing& writing,
           Outcome& outcome)
        : program_(&program),
          setting_(&setting),
          rounds_(&rounds),
          state_(&state),
          cut_(cut),
          ranks_(Ranks{number * cut.share, (number + 1) * cut.share}.within({0, program.ranks})),
          team_(&team),
          writing_(&writing),
          outcome_(&outcome) {}

    void run(Progress* report_to) {
        for_each_rank([this](Rank rank) { state_->cores.start(rank); });
        report_to_ = report_to;
        rounds_in_all_ =
            static_cast<double>(program_->iterations) * static_cast<double>(rounds_->rounds + 1);
        for (std::int64_t iteration = 0; iteration < program_->iterations; ++iteration) {
            for (std::size_t phase = 0; phase < program_->phases.size(); ++phase) {
                if (const auto* work = std::get_if<Compute>(&program_->phases[phase])) {
                    compute(work->duration, work->how, work->draws.value_or(phase), iteration,
                            work->share, work->only);
                } else if (const auto* output = std::get_if<Output>(&program_->phases[phase])) {
                    if (output->due(iteration)) write(*output);
                } else {
                    communicate(std::get<Communication>(program_->phases[phase]), phase, iteration);
                }
            }
            end_iteration(iteration);
        }
        wait_for_write();
        for_each_rank([this](Rank rank) {
            const auto i = static_cast<std::size_t>(rank);
            outcome_->stolen[i] = state_->cores.stolen(rank, state_->clock[i]);
        });
        apply();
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
        Rank first = mine.begin - ((mine.begin - ranks_.begin) % cut_.piece);
        for (; mine.count() > 0 && first < mine.end; first += cut_.piece) {
            stop_if_asked();
            const Ranks piece = mine.within({.begin = first, .end = first + cut_.piece});
            for (const auto& step : steps_) step(piece);
        }
        steps_.clear();
    }

    void meet() {
        apply();
        team_->meet();
    }

    void count_round() {
        ++rounds_done_;
        if (report_to_ == nullptr) return;
        report_to_->fraction.store(rounds_done_ / rounds_in_all_, std::memory_order_relaxed);
    }

    void compute(const Duration& duration, const Parallel& how, std::size_t phase,
                 std::int64_t iteration, Share share, Ranks who) {
        const RandomKey key = phase_key(compute_key(state_->cores.model().spec().seed), phase);
        put_off(who.within(ranks_),
                [this, &duration, &how, key, iteration, share, who](Ranks ranks) {
                    if (const Ranks some = ranks.within(who); some.count() > 0)
                        state_->compute(some, duration, how, key, iteration, share);
                });
    }

    void communicate(const Communication& communication, std::size_t phase,
                     std::int64_t iteration) {
        const auto& [pattern, collective, overlapped] = communication;
        for (std::int64_t k = 0; k < pattern.rounds; ++k) {
            const std::shared_ptr<const PricedRound> round = rounds_->of(phase, k);
            const auto take = [&](auto step, Ranks Exchange::* who) {
                Ranks touched;
                for (const Exchange& exchange : *round) touched = touched.joined(exchange.*who);
                put_off(touched, [state = state_, step, round, side = side_](Ranks ranks) {
                    std::invoke(step, state, ranks, *round, side);
                });
            };
            const bool has_large = std::ranges::any_of(*round, &PricedExchange::is_large);
            if (has_large && rounds_->posts) take(&MachineState::post, &Exchange::receivers);
            take(&MachineState::send, &Exchange::senders);
            if (overlapped)
                compute(*overlapped, in_one_piece, phase, iteration, {k, pattern.rounds}, ranks_);
            const bool local = cut_.keeps_within(*round);
            if (!local) meet();
            take(&MachineState::receive, &Exchange::receivers);
            // A linear gather's root and its next sender are far apart, with nothing between.
            if (touched_.count() == 1) apply();
            if (has_large) {
                if (!local) meet();
                take(&MachineState::complete, &Exchange::senders);
            }
            // Without a meeting, others may still be reading the other side.
            if (!local) side_ = 1 - side_;
            if (steps_.size() > most_put_off) apply();
            count_round();
        }
        if (!collective || !state_->cores.model().spec().scheduler->listens()) return;
        for_each_rank([this](Rank rank) {
            const Picoseconds now = state_->clock[static_cast<std::size_t>(rank)];
            state_->cores.hear(rank, AppEvent::leaves_collective, now);
        });
    }

    void note_latest(Picoseconds& shared) {
        put_off(ranks_, [this, &shared](Ranks ranks) {
            raise_to(shared, within_limit(latest(state_->clock.data() + ranks.begin,
                                                 static_cast<std::size_t>(ranks.count()))));
        });
    }

    void write(const Output& output) {
        note_latest(writing_->ready);
        wait_for_write();
        meet();
        if (ranks_.contains(0))
            writing_->write(*setting_, output.size, program_->ranks, output.asynchronous);
        meet();
        if (!output.asynchronous) wait_for_write();
    }

    void wait_for_write() {
        if (writing_->ends == 0) return;
        for_each_rank([this, ends = writing_->ends](Rank rank) {
            Picoseconds& now = state_->clock[static_cast<std::size_t>(rank)];
            now = std::max(now, ends);
        });
    }

    void end_iteration(std::int64_t iteration) {
        note_latest(outcome_->iteration_ends[static_cast<std::size_t>(iteration)]);
        count_round();
        // A program without messages never meets.
        if (steps_.size() > most_put_off) apply();
    }

    const Program* program_;
    const Setting* setting_;
    const PricedRounds* rounds_;
    MachineState* state_;
    Cut cut_;
    Ranks ranks_;
    Team* team_;
    Writing* writing_;
    Outcome* outcome_;
    std::vector<std::function<void(Ranks)>> steps_;
    Ranks touched_;
    int side_ = 0;
    Progress* report_to_ = nullptr;
    double rounds_done_ = 0;
    double rounds_in_all_ = 1;
};

}  // namespace

bool fits_lockstep(const Program& program) {
    return std::ranges::none_of(program.phases, [](const Phase& phase) {
        return std::holds_alternative<Wavefront>(phase);
    });
}

Outcome run_in_lockstep(const Program& program, const Setting& setting, int workers,
                        Progress& progress) {
    const NodeModel& model = *setting.model;
    const PricedRounds rounds(program, setting.network);
    MachineState state(program.ranks, rounds, setting);
    Outcome outcome;
    outcome.stolen.resize(state.clock.size());
    outcome.iteration_ends.resize(static_cast<std::size_t>(program.iterations));

    const Rank least = std::max<Rank>(
        (model.any_stepped() ? 64 : least_ranks_per_worker) / model.layout().threads, 8);
    const Rank threads = std::clamp<Rank>(program.ranks / least, 1, workers);
    // Whole nodes where they fit, so that their own rounds stay in the cache.
    const Rank per_node = setting.network.has_near() ? setting.network.ranks_per_node : 1;
    const Rank piece =
        Rank{most_lanes} - (per_node <= Rank{most_lanes} ? Rank{most_lanes} % per_node : 0);
    // Whole pieces, or else whole cache lines, so that no two threads write to one.
    const Rank even = (program.ranks + threads - 1) / threads;
    const Rank unit = threads == 1 || even >= 16 * piece ? piece : 8;
    const Cut cut{.share = (even + unit - 1) / unit * unit, .piece = piece};
    Team team(static_cast<int>(threads), progress);
    Writing writing;
    team.run([&](int worker) {
        Worker(program, setting, rounds, state, cut, worker, team, writing, outcome)
            .run(worker == 0 ? &progress : nullptr);
    });
    outcome.finish_times = std::move(state.clock);
    outcome.take_records(state.cores);
    return outcome;
}

double lockstep_bytes(const Setting& setting, const Program& program) {
    const NodeModel& model = *setting.model;
    const PricedRounds needs(program, setting.network);
    const std::size_t arrays = 3 + (2 * needs.exchanges) + (needs.send_port ? 1 : 0) +
                               (needs.receive_port ? 1 : 0) + (needs.posts ? 1 : 0);
    const std::size_t stepped = 512 + (320 * model.spec().enclaves.size());
    const auto threads = static_cast<std::size_t>(model.layout().threads);
    const std::size_t per_rank =
        (fits_lockstep(program) ? (arrays + 1) * sizeof(Picoseconds) : 2048) +
        ((threads - 1) * sizeof(Picoseconds)) + (model.any_stepped() ? threads * stepped : 0) +
        (model.memory().contested() ? stepped * model.spec().enclaves.size() : 0);
    return (static_cast<double>(per_rank) * static_cast<double>(program.ranks)) +
           (sizeof(Picoseconds) * static_cast<double>(program.iterations));
}

}  // namespace detour
