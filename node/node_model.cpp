#include "node/node_model.hpp"

#include <algorithm>
#include <utility>

namespace detour {
namespace {

/// Gathers the spec's cores into sets with equal guests, and returns the set of each.
std::vector<std::size_t> gather(const NodeSpec& spec, const Placement& placement, bool precompute,
                                std::vector<CoreSet>& sets) {
    std::vector<std::size_t> found;
    for (const std::int64_t core : spec.layout.thread_cores) {
        const auto guests = CorePlan::Guests::on(spec, core);
        const auto same = std::ranges::find_if(
            sets, [&](const CoreSet& set) { return set.plan.guests() == guests; });
        found.push_back(static_cast<std::size_t>(same - sets.begin()));
        if (same == sets.end()) sets.push_back({{spec, placement, guests, precompute}, {}});
        sets[found.back()].cores.push_back(core);
    }
    return found;
}

}  // namespace

NodeModel::NodeModel(NodeSpec spec, bool precompute)
    : spec_(completed(std::move(spec))), spare_spec_(spare_cores_of(spec_)), placement_(spec_) {
    if (const auto partition = spec_.scheduler->partition()) {
        application_ = {.cores = partition->of - partition->cores, .of = partition->of};
    }
    set_of_seat_ = gather(spec_, placement_, precompute, used_);
    if (used_.size() == 1) set_of_seat_.clear();
    gather(spare_spec_, placement_, false, spare_);
    memory_ = Memory(spec_, used_, spare_);
}

bool NodeModel::overloaded(std::size_t enclave) const {
    const auto is_so = [&](const CoreSet& set) { return set.plan.overloaded(enclave); };
    return std::ranges::any_of(used_, is_so) || std::ranges::any_of(spare_, is_so);
}

bool NodeModel::quiet() const {
    return spec_.noise.empty() && std::ranges::all_of(used_, [](const CoreSet& set) {
               return set.plan.path() == CorePlan::Path::noise_only;
           });
}

bool NodeModel::any_stepped() const {
    return std::ranges::any_of(
        used_, [](const CoreSet& set) { return set.plan.path() == CorePlan::Path::stepped; });
}

double NodeModel::largest_share_taken() const {
    double largest = 0;
    for (const CoreSet& set : used_) largest = std::max(largest, set.plan.share_taken());
    return largest;
}

std::optional<std::size_t> NodeModel::permanent(const CorePlan& core, Rank rank) const {
    for (const std::size_t source : core.guests().permanent) {
        if (placement_.afflicts(source, rank)) return source;
    }
    return std::nullopt;
}

std::size_t NodeModel::add_steady_losses(const CorePlan& core, Rank rank, std::int64_t thread,
                                         Streams& room, std::size_t count) const {
    if (core.has_untracked_sibling()) {
        Sibling& sibling = room.sibling.emplace(layout().sibling.value_or(1), core.on_sibling());
        for (const std::size_t source : core.guests().on_sibling)
            sibling.add(
                placement_.noise(source, spec_.noise[source].parts.movable.get(), rank, thread));
        room.all.at(count++) = {&sibling, {}, 0};
    }
    if (const auto source = permanent(core, rank)) {
        const Slowed& slowed =
            room.slowed.emplace(*spec_.noise[*source].source, std::span(room.all).first(count));
        room.all.at(count++) = {&slowed, {}, 0};
    }
    return count;
}

void NodeModel::slowed_by(std::size_t source, Rank rank, std::span<Picoseconds> times) const {
    const Noise& noise = spec_.noise.at(source);
    const CorePlan& core = plan(rank);
    std::optional<Sibling> sibling;
    Stream stream = placement_.noise(source, noise.source.get(), rank, 0);
    if (std::ranges::count(core.guests().on_sibling, source) > 0) {
        sibling.emplace(layout().sibling.value_or(1), noise.parts.movable->load());
        sibling->add(placement_.noise(source, noise.parts.movable.get(), rank, 0));
        stream = {&*sibling, {}, 0};
    } else if (!noise.source->steady() || (std::ranges::count(core.guests().noise, source) == 0 &&
                                           permanent(core, rank) != source)) {
        std::ranges::fill(times, 0);
        return;
    }
    for (Picoseconds& time : times) time = stream.at(time).before;
}

std::unique_ptr<SteppedCore> NodeModel::stepped_core(Rank rank, std::int64_t thread,
                                                     std::span<Bookmark> marks) const {
    const auto room = std::make_shared<Streams>();
    const std::span<const Stream> found = streams(rank, thread, *room, marks);
    std::vector<Stream> noise(found.begin(), found.end());
    // Those two sources live in the room, so the core must keep it.
    const SourcePtr kept =
        room->sibling || room->slowed ? SourcePtr(room, found.back().source) : nullptr;
    const CorePlan& core = plan(rank, thread);
    const bool listens = spec_.scheduler->listens();
    // Slices that noise or switches made late before time 0 are part of the steady state. A
    // scheduler that listens has let none through by then.
    const bool punctual = noise.empty() && layout().switch_cost == 0;
    const Picoseconds start = punctual || listens ? 0 : -core.lookback();
    return std::make_unique<SteppedCore>(std::move(noise), -core.lookback(),
                                         core.dispatcher_for_run(rank / layout().ranks, start),
                                         listens, kept, core.fills_waits());
}

std::vector<std::int64_t> NodeModel::slices(Rank rank, std::int64_t thread, Picoseconds begin,
                                            Picoseconds end) const {
    std::vector<std::int64_t> rows;
    const CorePlan& core = plan(rank, thread);
    if (core.path() == CorePlan::Path::noise_only) return rows;
    Dispatcher dispatcher = core.dispatcher(rank / layout().ranks, std::min<Picoseconds>(begin, 0));
    while (dispatcher.next(begin)) {
    }
    while (const auto slice = dispatcher.next(end)) {
        const auto enclave = static_cast<std::int64_t>(core.enclaves()[slice->enclave]);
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
    std::vector<const CoreSet*> sets;
    for (const CoreSet& set : used_) {
        if (!spec_.scheduler->listens()) sets.push_back(&set);
    }
    for (const CoreSet& set : spare_) sets.push_back(&set);
    if (spec_.enclaves.empty() || sets.empty()) return report;
    // A backlog that grows has its peak at the run's end.
    bool to_the_end = false;
    for (std::size_t i = 0; i < spec_.enclaves.size(); ++i)
        to_the_end = to_the_end || overloaded(i);
    std::int64_t warming = 0;
    for (std::int64_t steps = 0; report.nodes < nodes && steps < most_steps &&
                                 warming < (report.nodes < 64 ? most_steps_to_warm_up : most_steps);
         ++report.nodes) {
        for (const CoreSet* set : sets) {
            const auto& [plan, cores] = *set;
            Dispatcher dispatcher = plan.dispatcher(report.nodes, 0);
            const std::int64_t before = dispatcher.steps();
            const std::int64_t most =
                to_the_end ? never : std::max(most_steps_a_core, most_steps / nodes);
            while (dispatcher.next(end) && dispatcher.steps() - before < most) {
            }
            warming += before;
            steps += dispatcher.steps() - before + steps_to_set_up;
            for (std::size_t core = 0; core < cores.size(); ++core) {
                for (std::size_t i = 0; i < plan.enclaves().size(); ++i) {
                    report.figures[plan.enclaves()[i]] += dispatcher.figures(i);
                }
            }
        }
    }
    return report;
}

}  // namespace detour
