#include "engine/binding/binding.hpp"
#include "node/computation.hpp"
#include "schedulers/kind.hpp"

namespace detour::binding {
namespace {

using NoiseArgument = std::tuple<SourcePtr, Skew, std::vector<std::int64_t>, Pinned>;
using EnclaveArgument =
    std::tuple<std::string, std::optional<SourcePtr>, std::vector<std::int64_t>, double>;

std::shared_ptr<NodeModel> node_model(std::uint64_t seed, const Layout& layout,
                                      const std::vector<NoiseArgument>& noise,
                                      const std::vector<EnclaveArgument>& enclaves,
                                      SchedulerPtr scheduler, bool precompute) {
    NodeSpec spec{seed, layout, {}, {}, std::move(scheduler)};
    for (const auto& [source, skew, cores, pinned] : noise)
        spec.noise.push_back({source, skew, cores, pinned});
    for (const auto& [name, work, cores, memory] : enclaves) {
        spec.enclaves.push_back({name, work.value_or(nullptr), cores, memory});
    }
    return std::make_shared<NodeModel>(std::move(spec), precompute);
}

/// Rows of start and duration, for the releases in [begin, end).
nb::object releases(const Stream& stream, Picoseconds begin, Picoseconds end) {
    std::vector<Picoseconds> rows;
    if (stream.source->steady()) end = begin;
    for (Releases here = stream.at(begin); here.next < end;) {
        const Releases after = stream.at(here.next + 1);
        rows.insert(rows.end(), {here.next, after.before - here.before});
        here = after;
    }
    return to_array(std::move(rows), 2);
}

/// Those that stay on a thread's core, or those that move to its sibling.
nb::object noise_releases(const NodeModel& model, std::size_t source, Rank rank, Picoseconds begin,
                          Picoseconds end, std::int64_t thread, bool on_sibling) {
    const CorePlan::Guests& guests = model.plan(rank, thread).guests();
    if (std::ranges::count(on_sibling ? guests.on_sibling : guests.noise, source) == 0)
        return to_array(std::vector<Picoseconds>(), 2);
    const auto& [pinned, movable] = model.spec().noise.at(source).parts;
    return releases(
        model.placement().noise(source, (on_sibling ? movable : pinned).get(), rank, thread), begin,
        end);
}

std::pair<std::int64_t, std::vector<FigureRow>> report(const NodeModel& model, std::int64_t nodes,
                                                       Picoseconds end) {
    const EnclaveReport found = interruptibly([&] { return model.report(nodes, end); });
    return {found.nodes, rows_of(found.figures)};
}

/// One rank's cores, for looking at the node model without an engine.
struct Core {
    Core(const NodeModel& model, Rank its_rank) : rank(its_rank), cores(model, its_rank, 1) {
        cores.start(rank);
    }

    Rank rank;
    Cores cores;
};

}  // namespace

std::vector<FigureRow> rows_of(const std::vector<EnclaveFigures>& enclaves) {
    std::vector<FigureRow> rows;
    for (const EnclaveFigures& figures : enclaves) {
        FigureRow& row = rows.emplace_back(figures.ran, figures.observed, 0);
        for (const Tally& tally : {figures.latency, figures.delay, figures.backlog}) {
            std::get<2>(row).emplace_back(tally.sum, tally.weight, tally.max);
        }
    }
    return rows;
}

void bind_node_model(nb::module_& module) {
    nb::class_<Reservation>(module, "Reservation")
        .def_ro("period", &Reservation::period)
        .def_ro("budget", &Reservation::budget);
    nb::class_<Allowance>(module, "Allowance")
        .def_ro("share", &Allowance::share)
        .def_ro("slice", &Allowance::slice)
        .def_ro("period", &Allowance::period);
    nb::class_<Partition>(module, "Partition")
        .def_ro("cores", &Partition::cores)
        .def_ro("of", &Partition::of);
    nb::class_<Scheduler>(module, "Scheduler")
        .def_prop_ro("skew", &Scheduler::skew)
        .def_prop_ro("immediate", &Scheduler::immediate)
        .def_prop_ro("listens", &Scheduler::listens)
        .def_prop_ro("partition", &Scheduler::partition)
        .def("reservation", &Scheduler::reservation)
        .def("allowance", [](const Scheduler& scheduler, const std::string& enclave) {
            return scheduler.allowance(enclave, {});
        });
    module.def("make_scheduler", &make_scheduler);

    nb::class_<Layout>(module, "Layout")
        .def_ro("cores", &Layout::cores)
        .def_ro("thread_cores", &Layout::thread_cores)
        .def_ro("reserved", &Layout::reserved)
        .def("domain_of", &Layout::domain_of);
    module.def("lay_out", &lay_out);

    nb::class_<NodeModel>(module, "NodeModel")
        .def_prop_ro("listens",
                     [](const NodeModel& model) { return model.spec().scheduler->listens(); })
        .def_prop_ro("quiet", &NodeModel::quiet)
        .def_prop_ro("largest_share_taken", &NodeModel::largest_share_taken)
        .def("bytes_for", &Cores::bytes_for)
        .def("stretch", &NodeModel::stretch)
        .def("report", &report)
        .def("enclave_slices",
             [](const NodeModel& model, Rank rank, Picoseconds begin, Picoseconds end) {
                 return to_array(model.slices(rank, 0, begin, end), 3);
             })
        .def("overloaded", &NodeModel::overloaded)
        .def("slowed_by",
             [](const NodeModel& model, std::size_t source, Rank rank, const Numbers& times) {
                 std::vector<Picoseconds> lost(times.data(), times.data() + times.size());
                 model.slowed_by(source, rank, lost);
                 return to_array(std::move(lost));
             })
        .def("slow_kinds",
             [](const NodeModel& model, Rank ranks) {
                 std::vector<std::int64_t> kinds;
                 for (Rank rank = 0; rank < ranks; ++rank) {
                     const auto source = model.permanent(model.plan(rank), rank);
                     kinds.push_back(source ? static_cast<std::int64_t>(*source) : -1);
                 }
                 return to_array(std::move(kinds));
             })
        .def("origin", [](const NodeModel& model,
                          std::int64_t node) { return model.placement().origin(node); })
        .def("noise_releases", &noise_releases, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg("thread") = 0, nb::arg("on_sibling") = false)
        .def("enclave_origin",
             [](const NodeModel& model, std::size_t enclave, std::int64_t node) {
                 return model.placement().enclave(enclave, node).shift;
             })
        .def("enclave_releases", [](const NodeModel& model, std::size_t enclave, std::int64_t node,
                                    Picoseconds begin, Picoseconds end) {
            return releases(model.placement().enclave(enclave, node), begin, end);
        });
    module.def("node_model", &node_model);

    nb::class_<Core>(module, "Core")
        .def(nb::init<const NodeModel&, Rank>(), nb::keep_alive<1, 2>())
        .def("finish", [](Core& core, Picoseconds start,
                          Picoseconds work) { return core.cores.finish(core.rank, start, work); })
        .def("compute",
             [](Core& core, Picoseconds start, Picoseconds work, std::int64_t regions, bool dynamic,
                bool divided, double memory) {
                 return compute(core.cores, core.rank, start, work,
                                {regions, dynamic, divided, memory});
             })
        .def("stolen",
             [](Core& core, Picoseconds end) { return core.cores.stolen(core.rank, end); });
}

}  // namespace detour::binding
