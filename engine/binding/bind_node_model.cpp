#include "engine/binding/binding.hpp"
#include "node/cores.hpp"
#include "schedulers/kind.hpp"

namespace detour::binding {
namespace {

using NoiseArgument = std::tuple<SourcePtr, Skew, std::vector<std::int64_t>>;
using EnclaveArgument =
    std::tuple<std::string, std::optional<SourcePtr>, std::vector<std::int64_t>>;

std::shared_ptr<NodeModel> node_model(std::uint64_t seed, std::int64_t ranks_per_node,
                                      const std::vector<NoiseArgument>& noise,
                                      const std::vector<EnclaveArgument>& enclaves,
                                      SchedulerPtr scheduler, bool precompute) {
    NodeSpec spec{seed, ranks_per_node, {}, {}, std::move(scheduler)};
    for (const auto& [source, skew, cores] : noise) spec.noise.push_back({source, skew, cores});
    for (const auto& [name, work, cores] : enclaves) {
        spec.enclaves.push_back({name, work.value_or(nullptr), cores});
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

std::pair<std::int64_t, std::vector<FigureRow>> report(const NodeModel& model, std::int64_t nodes,
                                                       Picoseconds end) {
    const EnclaveReport found = interruptibly([&] { return model.report(nodes, end); });
    return {found.nodes, rows_of(found.figures)};
}

/// One rank's core, for looking at the node model without an engine.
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
    nb::class_<Partition>(module, "Partition")
        .def_ro("cores", &Partition::cores)
        .def_ro("of", &Partition::of);
    nb::class_<Scheduler>(module, "Scheduler")
        .def_prop_ro("skew", &Scheduler::skew)
        .def_prop_ro("immediate", &Scheduler::immediate)
        .def_prop_ro("listens", &Scheduler::listens)
        .def_prop_ro("partition", &Scheduler::partition)
        .def("reservation", &Scheduler::reservation);
    module.def("make_scheduler", &make_scheduler);

    nb::class_<NodeModel>(module, "NodeModel")
        .def_prop_ro("listens",
                     [](const NodeModel& model) { return model.spec().scheduler->listens(); })
        .def_prop_ro("quiet", &NodeModel::quiet)
        .def_prop_ro("largest_share_taken", &NodeModel::largest_share_taken)
        .def("stretch", &NodeModel::stretch)
        .def("report", &report)
        .def("enclave_slices",
             [](const NodeModel& model, Rank rank, Picoseconds begin, Picoseconds end) {
                 return to_array(model.slices(rank, begin, end), 3);
             })
        .def("overloaded",
             [](const NodeModel& model, std::size_t enclave) {
                 return overloaded(model.spec(), model.spec().enclaves.at(enclave));
             })
        .def("origin", [](const NodeModel& model,
                          std::int64_t node) { return model.placement().origin(node); })
        .def("noise_releases",
             [](const NodeModel& model, std::size_t source, Rank rank, Picoseconds begin,
                Picoseconds end) {
                 const bool here =
                     model.spec().noise.at(source).runs_on(rank % model.spec().ranks_per_node);
                 return releases(model.placement().noise(source, rank), begin, here ? end : begin);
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
        .def("stolen",
             [](Core& core, Picoseconds end) { return core.cores.stolen(core.rank, end); });
}

}  // namespace detour::binding
