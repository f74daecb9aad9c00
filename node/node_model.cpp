#include "node/node_model.hpp"

#include <algorithm>
#include <utility>

namespace detour {
namespace {

void require_cores(const std::vector<std::int64_t>& cores, std::int64_t count,
                   const std::string& field, const std::string& who) {
    for (const std::int64_t core : cores) {
        require(core >= 0 && core < count, field,
                who + " asks for core " + std::to_string(core) + ", but a node has cores 0 to " +
                    std::to_string(count - 1) +
                    ". Choose among those, or raise machine.ranks_per_node.");
    }
}

template <class Load>
std::vector<std::size_t> those_on(std::int64_t core, const std::vector<Load>& loads) {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < loads.size(); ++i) {
        if (loads[i].runs_on(core)) found.push_back(i);
    }
    return found;
}

NodeSpec checked(NodeSpec spec) {
    require(spec.ranks_per_node >= 1, "machine.ranks_per_node", "it is below 1. Give 1 or more.");
    require(spec.noise.size() <= most_noise_sources, "noise",
            "there are more than 16 sources. Merge some into a trace.");
    require(spec.enclaves.size() <= most_enclaves, "enclaves",
            "there are more than 16. Merge some of them.");
    for (const Noise& noise : spec.noise) {
        require_skew(noise.skew);
        require_cores(noise.cores, spec.ranks_per_node, "noise", "a source");
    }
    for (const Enclave& enclave : spec.enclaves) {
        require(std::ranges::count(spec.enclaves, enclave.name, &Enclave::name) == 1, "enclaves",
                "two are named '" + enclave.name + "'. Give each a name of its own.");
        require(!enclave.work ||
                    (!enclave.work->steady() && enclave.work->on_node(0) == enclave.work.get()),
                "enclaves", "the work of '" + enclave.name + "' can only be noise. Move it there.");
        require_cores(enclave.cores, spec.ranks_per_node, "enclaves", "'" + enclave.name + "'");
    }
    return spec;
}

}  // namespace

NodeModel::NodeModel(NodeSpec spec, bool precompute)
    : spec_(checked(std::move(spec))), placement_(spec_) {
    if (const auto partition = spec_.scheduler->partition()) {
        application_ = {.cores = partition->of - partition->cores, .of = partition->of};
    }
    for (std::int64_t core = 0; core < spec_.ranks_per_node; ++core) {
        const std::vector<std::size_t> noise = those_on(core, spec_.noise);
        const std::vector<std::size_t> hosted = those_on(core, spec_.enclaves);
        const auto same = std::ranges::find_if(plans_, [&](const CorePlan& plan) {
            return plan.noise() == noise && plan.enclaves() == hosted;
        });
        plan_of_core_.push_back(static_cast<std::size_t>(same - plans_.begin()));
        if (same == plans_.end()) plans_.emplace_back(spec_, placement_, noise, hosted, precompute);
    }
    Streams room;
    const std::span<const Stream> first = streams(0, room);
    if (precompute && plans_.size() == 1 && first.size() == 1 && !any_stepped()) {
        sole_cycle_ =
            (spec_.noise.empty() ? first.front().source : spec_.noise.front().source.get())
                ->cycle();
    }
}

bool NodeModel::quiet() const {
    return spec_.noise.empty() && std::ranges::all_of(plans_, [](const CorePlan& plan) {
               return plan.path() == CorePlan::Path::noise_only;
           });
}

bool NodeModel::any_stepped() const {
    return std::ranges::find(plans_, CorePlan::Path::stepped, &CorePlan::path) != plans_.end();
}

double NodeModel::largest_share_taken() const {
    return std::ranges::max_element(plans_, {}, &CorePlan::share_taken)->share_taken();
}

std::unique_ptr<SteppedCore> NodeModel::stepped_core(Rank rank) const {
    Streams room;
    const std::span<const Stream> noise = streams(rank, room);
    const CorePlan& core = plan(rank);
    const bool listens = spec_.scheduler->listens();
    // Slices that noise made late before time 0 are part of the steady state. A scheduler that
    // listens has let none through by then.
    const Picoseconds start = noise.empty() || listens ? 0 : -core.lookback();
    return std::make_unique<SteppedCore>(std::vector(noise.begin(), noise.end()), -core.lookback(),
                                         core.dispatcher(rank / spec_.ranks_per_node, start),
                                         listens);
}

std::vector<std::int64_t> NodeModel::slices(Rank rank, Picoseconds begin, Picoseconds end) const {
    std::vector<std::int64_t> rows;
    if (plan(rank).path() == CorePlan::Path::noise_only) return rows;
    Dispatcher dispatcher =
        plan(rank).dispatcher(rank / spec_.ranks_per_node, std::min<Picoseconds>(begin, 0));
    while (dispatcher.next(begin)) {
    }
    while (const auto slice = dispatcher.next(end)) {
        const auto enclave = static_cast<std::int64_t>(plan(rank).enclaves()[slice->enclave]);
        rows.insert(rows.end(), {enclave, slice->start, slice->duration});
    }
    return rows;
}

EnclaveReport NodeModel::report(std::int64_t nodes, Picoseconds end) const {
    constexpr std::int64_t most_steps = 3'000'000;
    constexpr std::int64_t most_steps_to_warm_up = 20'000'000;
    constexpr std::int64_t most_steps_a_core = most_steps / 32;
    constexpr std::int64_t steps_to_set_up = 16;
    EnclaveReport report{.figures = std::vector<EnclaveFigures>(spec_.enclaves.size())};
    if (spec_.enclaves.empty()) return report;
    // A backlog that grows has its peak at the run's end.
    const bool to_the_end = std::ranges::any_of(
        spec_.enclaves, [this](const Enclave& e) { return overloaded(spec_, e); });
    std::int64_t warming = 0;
    for (std::int64_t steps = 0; report.nodes < nodes && steps < most_steps &&
                                 warming < (report.nodes < 64 ? most_steps_to_warm_up : most_steps);
         ++report.nodes) {
        for (std::size_t index = 0; index < plans_.size(); ++index) {
            const CorePlan& plan = plans_[index];
            Dispatcher dispatcher = plan.dispatcher(report.nodes, 0);
            const std::int64_t before = dispatcher.steps();
            const std::int64_t most =
                to_the_end ? never : std::max(most_steps_a_core, most_steps / nodes);
            while (dispatcher.next(end) && dispatcher.steps() - before < most) {
            }
            warming += before;
            steps += dispatcher.steps() - before + steps_to_set_up;
            for (auto cores = std::ranges::count(plan_of_core_, index); cores > 0; --cores) {
                for (std::size_t i = 0; i < plan.enclaves().size(); ++i) {
                    report.figures[plan.enclaves()[i]] += dispatcher.figures(i);
                }
            }
        }
    }
    return report;
}

}  // namespace detour
