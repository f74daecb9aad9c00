#include "node/core_plan.hpp"

#include <algorithm>
#include <utility>

#include "node/recording.hpp"

namespace detour {
namespace {

/// Shares are sums of doubles, so "1 or more" must allow for their rounding.
constexpr double whole_core = 1 - 1e-12;
constexpr double most_precomputed_slices = 1 << 22;

std::string percent(double share) {
    const auto tenths = std::llround(share * 1000);
    return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + "%";
}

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

}  // namespace

bool overloaded(const NodeSpec& spec, const Enclave& enclave) {
    if (!enclave.work || enclave.work->endless()) return false;
    const Load load = enclave.work->load();
    if (const auto reservation = spec.scheduler->reservation(enclave.name)) {
        if (const Cycle* cycle = enclave.work->cycle()) {
            return Wide{cycle->work()} * reservation->period >
                   Wide{reservation->budget} * cycle->period();
        }
        return load.share >= reservation->share() * whole_core;
    }
    if (!spec.scheduler->partition()) return false;
    for (std::int64_t core = 0; core < spec.ranks_per_node; ++core) {
        double share = 0;
        for (const Enclave& other : spec.enclaves) {
            if (other.work && !other.work->endless() && other.runs_on(core)) {
                share += other.work->load().share;
            }
        }
        if (enclave.runs_on(core) && share * whole_core > capacity(*spec.scheduler)) return true;
    }
    return false;
}

CorePlan::CorePlan(const NodeSpec& spec, const Placement& placement, std::vector<std::size_t> noise,
                   std::vector<std::size_t> enclaves, bool precompute)
    : spec_(&spec),
      placement_(&placement),
      noise_(std::move(noise)),
      enclaves_(std::move(enclaves)),
      cycle_(scheduler_cycle(spec)) {
    for (const std::size_t index : enclaves_) names_.push_back(spec.enclaves[index].name);
    measure_loads();
    choose_path(precompute);
}

void CorePlan::measure_loads() {
    const Scheduler& scheduler = *spec_->scheduler;
    Load noise;
    for (const std::size_t index : noise_) noise += spec_->noise[index].source->load();
    require(noise.share < whole_core, "noise",
            "it takes " + percent(noise.share) +
                " of a core, so the application would never run. "
                "Lower it to less than 100%.");

    Load released;  // of the enclaves that have no reservation
    Load budgets;
    for (const std::size_t index : enclaves_) {
        const Enclave& enclave = spec_->enclaves[index];
        const Load load = enclave.work ? enclave.work->load() : Load{};
        const auto reservation = scheduler.reservation(enclave.name);
        if (!reservation) {
            let_through_ += load;
            if (!overloaded(*spec_, enclave) && load.pieces > 0) released += load;
            continue;
        }
        const Load budget{.share = reservation->share(),
                          .burst = 2 * static_cast<double>(reservation->budget),
                          .pieces = 1 / static_cast<double>(reservation->period)};
        budgets += budget;
        if (overloaded(*spec_, enclave) || (enclave.work && enclave.work->endless())) {
            let_through_ += budget;
            queue_lookback_ += 2 * reservation->period;
            continue;
        }
        // A piece may have to wait out the period that it was released in.
        Load queued = load;
        queued.burst += budget.burst;
        Picoseconds wanted = affordable_lookback(queued, budget.share);
        if (enclave.work && enclave.work->cycle() != nullptr) {
            const Picoseconds common = common_period(cycle_, enclave.work->period());
            if (common > 0) wanted = std::min(wanted, 2 * common);
        } else if (enclave.work && (cycle_ == 0 || cycle_ > 4 * reservation->period)) {
            // Periods that seldom line up cannot be skipped, so each costs every node a step.
            wanted = std::min(wanted, saturate(Wide{reservation->period} << 14));
        }
        queue_lookback_ = std::min(queue_lookback_ + wanted + reservation->period, longest_period);
        queued.burst += static_cast<double>(wanted) * budget.share;
        queued.pieces += budget.pieces;
        let_through_ += queued;
    }
    require(budgets.share < whole_core, "scheduler",
            "the reservations on one core sum to " + percent(budgets.share) +
                ", which leaves the application nothing. Lower the utilization, or put the "
                "enclaves on different cores.");
    queue_lookback_ = std::max(queue_lookback_, affordable_lookback(released, capacity(scheduler)));

    Load all = noise;
    if (!scheduler.partition()) all += let_through_;
    // What another policy lets through is its own business.
    const bool known = scheduler.immediate() || budgets.share > 0;
    share_taken_ = known ? all.share : noise.share;
    require(share_taken_ < whole_core, "enclaves",
            "with the noise they take " + percent(share_taken_) +
                " of a core, so the application would never run. Give them less work, or a "
                "scheduler that limits their share.");
    lookback_ = known ? all.lookback(1) : std::max(noise.lookback(1), queue_lookback_);
    if (budgets.share > 0) {
        budgets += noise;
        // Slices never overlap each other, so without noise at most one is under way.
        lookback_ = std::min(lookback_, budgets.lookback(1));
    }
}

void CorePlan::choose_path(bool precompute) {
    const Scheduler& scheduler = *spec_->scheduler;
    if (enclaves_.empty() || scheduler.partition()) return;
    path_ = Path::stepped;
    if (!precompute || scheduler.listens()) return;
    bool alike = scheduler.reservation(names_.front()).has_value();
    for (const std::size_t index : enclaves_) {
        const Enclave& enclave = spec_->enclaves[index];
        if (!enclave.work) return;
        if (overloaded(*spec_, enclave) || !placement_->follows_origin(index)) alike = false;
    }
    if (scheduler.immediate()) {
        path_ = Path::releases;
    } else if (alike) {
        schedule_ = repeating_schedule();
        // Normal draws stay within 8.6 deviations.
        const Picoseconds past =
            placement_->origin_span() + lookback_ + (9 * scheduler.skew().value_or(0));
        if (!schedule_ &&
            let_through_.pieces * static_cast<double>(past) < most_precomputed_slices) {
            schedule_ =
                std::make_shared<Recording>(unshifted_dispatcher(-past), past, let_through_);
        }
        if (schedule_) path_ = Path::shared;
    }
}

SourcePtr CorePlan::repeating_schedule() const {
    Picoseconds period = cycle_;
    for (const std::size_t index : enclaves_) {
        const Source& work = *spec_->enclaves[index].work;
        if (work.endless()) continue;
        period = work.cycle() != nullptr ? common_period(period, work.period()) : 0;
    }
    if (period == 0 ||
        let_through_.pieces * static_cast<double>(period) > most_precomputed_slices) {
        return nullptr;
    }
    Dispatcher dispatcher = unshifted_dispatcher(0);
    const auto backlogs = [&] {
        std::vector<Picoseconds> all(enclaves_.size());
        for (std::size_t i = 0; i < all.size(); ++i) all[i] = dispatcher.backlog(i);
        return all;
    };
    const std::vector<Picoseconds> before = backlogs();
    std::vector<Detour> slices{{.start = 0, .duration = 0}};
    while (const auto slice = dispatcher.next(period)) {
        if (slices.back().start + slices.back().duration == slice->start) {
            slices.back().duration += slice->duration;
        } else {
            slices.push_back({.start = slice->start, .duration = slice->duration});
        }
    }
    return backlogs() == before ? std::make_shared<Cycle>(slices, period) : nullptr;
}

std::vector<Feed> CorePlan::feeds(std::int64_t node) const {
    std::vector<Feed> feeds;
    for (const std::size_t index : enclaves_) {
        const Enclave& enclave = spec_->enclaves[index];
        const auto reservation = spec_->scheduler->reservation(enclave.name);
        feeds.push_back(
            {.stream = placement_->enclave(index, node),
             .from = overloaded(*spec_, enclave) ? 0 : -never,
             .quota = reservation ? cycle_ / reservation->period * reservation->budget : 0});
    }
    return feeds;
}

Dispatcher CorePlan::dispatcher(const std::vector<Feed>& feeds, Picoseconds origin,
                                Picoseconds time) const {
    const Scheduler& scheduler = *spec_->scheduler;
    // Before the application starts there is nothing to listen to, so no backlog can be known.
    const Picoseconds start = scheduler.listens() ? time : time - queue_lookback_;
    Dispatcher dispatcher(scheduler.start(names_, origin), feeds, start,
                          scheduler.partition().value_or(Partition{.cores = 1, .of = 1}));
    dispatcher.skip_to(time, origin, cycle_);
    return dispatcher;
}

Dispatcher CorePlan::dispatcher(std::int64_t node, Picoseconds time) const {
    return dispatcher(feeds(node), placement_->origin(node), time);
}

Dispatcher CorePlan::unshifted_dispatcher(Picoseconds time) const {
    std::vector<Feed> unshifted = feeds(0);
    for (Feed& feed : unshifted) feed.stream.shift -= placement_->origin(0);
    return dispatcher(unshifted, 0, time);
}

}  // namespace detour
