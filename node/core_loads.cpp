// How much a core's guests take, and how far back their backlog reaches.

#include <algorithm>

#include "node/core_plan.hpp"
#include "node/sibling.hpp"

namespace detour {
namespace {

/// Shares are sums of doubles, so "1 or more" must allow for their rounding.
constexpr double whole_core = 1 - 1e-12;

double capacity(const Scheduler& scheduler) {
    const Partition partition = scheduler.partition().value_or(Partition{.cores = 1, .of = 1});
    return static_cast<double>(partition.cores) / static_cast<double>(partition.of);
}

/// A lookback that replays no more pieces than a node can afford. Only a queue that is loaded to
/// within a few percent of its capacity gets less than it asks for.
Picoseconds affordable_lookback(const Load& load, double capacity) {
    const double most_pieces = load.variance > 0 ? 1 << 13 : 1 << 20;
    const Picoseconds wanted = load.lookback(capacity);
    return load.pieces > 0 ? std::min(wanted, round_time(most_pieces / load.pieces)) : 0;
}

bool is_finite(const Enclave& enclave) { return enclave.work && !enclave.work->endless(); }

Load load_of(const Enclave& enclave) { return enclave.work ? enclave.work->load() : Load{}; }

bool exceeds(const Source& work, Reservation reservation) {
    if (const Cycle* cycle = work.cycle()) {
        return Wide{cycle->work()} * reservation.period >
               Wide{reservation.budget} * cycle->period();
    }
    return work.load().share >= reservation.share() * whole_core;
}

bool exceeds_partition(const NodeSpec& spec, const Enclave& enclave) {
    return std::ranges::any_of(spec.layout.thread_cores, [&](std::int64_t core) {
        double share = 0;
        for (const Enclave& other : spec.enclaves) {
            if (is_finite(other) && other.runs_on(core)) share += other.work->load().share;
        }
        return enclave.runs_on(core) && share * whole_core > capacity(*spec.scheduler);
    });
}

}  // namespace

std::optional<Allowance> CorePlan::allowance_of(std::size_t index) const {
    std::vector<double> rivals;
    for (const std::size_t other : enclaves()) {
        if (other != index) rivals.push_back(load_of(spec_->enclaves[other]).share);
    }
    return spec_->scheduler->allowance(spec_->enclaves[index].name, rivals);
}

/// At most one switch follows each piece.
Load CorePlan::with_switches(Load load) const {
    const auto cost = static_cast<double>(switch_cost_);
    if (cost == 0 || load.share == 0) return load;
    const double longer = 1 + (cost * load.pieces / load.share);
    return {.share = load.share * longer,
            .burst = (load.burst * longer) + cost,
            .variance = load.variance * longer * longer,
            .pieces = load.pieces};
}

Load CorePlan::measure_noise() {
    Load noise;
    for (const std::size_t index : guests_.noise) noise += spec_->noise[index].parts.pinned->load();
    for (const std::size_t index : guests_.on_sibling)
        on_sibling_ += spec_->noise[index].parts.movable->load();
    require(on_sibling_.share < whole_core, "noise",
            "what moves to a core's sibling takes " + percent(on_sibling_.share) +
                " of it. Lower it to less than 100%.");
    const double sibling = on_sibling_.share > 0 ? spec_->layout.sibling.value_or(1) : 1;
    const Load felt = Sibling::felt(sibling, on_sibling_);
    noise += felt;
    double steady = felt.share;
    double peak = 1 - sibling;
    for (const std::size_t index : guests_.noise) {
        const Source& source = *spec_->noise[index].source;
        steady += source.steady() ? source.load().share : 0;
        peak += source.steady() ? source.peak_rate() : 0;
    }
    require(peak < 0.995, "noise",
            "throttling and busy siblings add up, and can take " + percent(peak) +
                " of a core's speed at once. Raise their speeds, so that at least 1% is left.");
    if (!guests_.permanent.empty()) {
        Load slow = spec_->noise[guests_.permanent.front()].source->load();
        slow.share *= 1 - steady;
        noise += slow;
    }
    require(noise.share < whole_core, "noise",
            "it takes " + percent(noise.share) +
                " of a core, so the application would never run. "
                "Lower it to less than 100%.");
    return noise;
}

/// Returns the envelope of its slices.
Load CorePlan::measure_reserved(std::size_t index, Reservation reservation) {
    const Enclave& enclave = spec_->enclaves[index];
    const Load budget{.share = reservation.share(),
                      .burst = 2 * static_cast<double>(reservation.budget),
                      .pieces = 1 / static_cast<double>(reservation.period)};
    overloaded_[index] = is_finite(enclave) && exceeds(*enclave.work, reservation);
    if (overloaded_[index] || (enclave.work && enclave.work->endless())) {
        let_through_ += with_switches(budget);
        queue_lookback_ += 2 * reservation.period;
        return budget;
    }
    // A piece may have to wait out the period that it was released in.
    Load queued = load_of(enclave);
    queued.burst += budget.burst;
    Picoseconds wanted = affordable_lookback(queued, budget.share);
    if (enclave.work && enclave.work->cycle() != nullptr) {
        const Picoseconds common = common_period(cycle_, enclave.work->period());
        if (common > 0) wanted = std::min(wanted, 2 * common);
    } else if (enclave.work && (cycle_ == 0 || cycle_ > 4 * reservation.period)) {
        // Periods that seldom line up cannot be skipped, so each costs every node a step.
        wanted = std::min(wanted, saturate(Wide{reservation.period} << 14));
    }
    queue_lookback_ = std::min(queue_lookback_ + wanted + reservation.period, longest_period);
    queued.burst += static_cast<double>(wanted) * budget.share;
    queued.pieces += budget.pieces;
    let_through_ += with_switches(queued);
    return budget;
}

/// The same.
Load CorePlan::measure_allowed(std::size_t index, const Allowance& allowance) {
    const Enclave& enclave = spec_->enclaves[index];
    const auto slices = [&](double share) {
        return 2 * share / static_cast<double>(allowance.slice);
    };
    const Load most{.share = allowance.share,
                    .burst = static_cast<double>(allowance.burst),
                    .pieces = slices(allowance.share)};
    const Picoseconds repaid = std::min(round_time(most.burst / most.share), longest_period);
    Load queued = load_of(enclave);
    overloaded_[index] = is_finite(enclave) && queued.share >= most.share * whole_core;
    if (overloaded_[index] || (enclave.work && enclave.work->endless())) {
        let_through_ += with_switches(most);
        queue_lookback_ = std::min(queue_lookback_ + repaid, longest_period);
        return most;
    }
    queued.burst += most.burst;
    queued.pieces += slices(queued.share);
    const Picoseconds wanted = affordable_lookback(queued, most.share);
    queue_lookback_ = std::min(queue_lookback_ + wanted + repaid, longest_period);
    queued.burst += static_cast<double>(wanted) * most.share;
    let_through_ += with_switches(queued);
    return most;
}

void CorePlan::measure_loads() {
    const Scheduler& scheduler = *spec_->scheduler;
    const Load noise = measure_noise();
    Load released;  // of the enclaves that have no limit
    Load limits;
    double promised = 0;
    for (const std::size_t index : enclaves()) {
        const Enclave& enclave = spec_->enclaves[index];
        if (const auto reservation = scheduler.reservation(enclave.name)) {
            reserved_ = true;
            limits += measure_reserved(index, *reservation);
            promised += reservation->share();
        } else if (const auto allowance = allowance_of(index)) {
            carries_over_ = true;
            limits += measure_allowed(index, *allowance);
            promised += allowance->promised ? allowance->share : 0;
        } else {
            overloaded_[index] =
                is_finite(enclave) && scheduler.partition() && exceeds_partition(*spec_, enclave);
            const Load load = load_of(enclave);
            let_through_ += with_switches(load);
            if (!overloaded_[index] && load.pieces > 0) released += load;
        }
    }
    require(promised < whole_core, "scheduler",
            "the reservations on one core sum to " + percent(promised) +
                ", which leaves the application nothing. Lower the utilization, or put the "
                "enclaves on different cores.");
    queue_lookback_ = std::max(queue_lookback_, affordable_lookback(released, capacity(scheduler)));
    queue_lookback_ += std::min(scheduler.longest_wait(), longest_period);

    Load all = noise;
    if (!scheduler.partition()) all += let_through_;
    // What another policy lets through is its own business.
    const bool known = scheduler.immediate() || limits.share > 0;
    share_taken_ = known ? all.share : noise.share;
    require(share_taken_ < whole_core, "enclaves",
            std::string("with the noise") + (switch_cost_ > 0 ? " and the switches" : "") +
                " they take " + percent(share_taken_) +
                " of a core, so the application would never run. Give them less work, or a "
                "scheduler that limits their share.");
    lookback_ = known ? all.lookback(1) : std::max(noise.lookback(1), queue_lookback_);
    // Switches follow single pieces too, which the limits do not count.
    if (limits.share > 0 && switch_cost_ == 0) {
        limits += noise;
        // Slices never overlap each other, so without noise at most one is under way.
        lookback_ = std::min(lookback_, limits.lookback(1));
    }
}

}  // namespace detour
