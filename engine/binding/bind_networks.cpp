#include "engine/binding/binding.hpp"
#include "engine/quiet.hpp"
#include "engine/shards/interconnect.hpp"
#include "motifs/patterns/collectives.hpp"

namespace detour::binding {
namespace {

using Classes =
    std::vector<std::tuple<Bytes, Picoseconds, Picoseconds, Picoseconds, double, double>>;

template <Path Network::* path>
void set_path(Network& network, const Classes& classes) {
    (network.*path).clear();
    for (const auto& [size, L, o, g, G, O] : classes)
        (network.*path).push_back({size, L, o, g, G, O});
}

/// The algorithm that "auto" stands for, and its radix.
std::pair<std::string, std::int64_t> choice_for(std::string operation, Bytes size, Rank ranks,
                                                Rank stride, const Lowering& lowering) {
    const Collective call = chosen(
        {.operation = std::move(operation),
         .algorithm = "auto",
         .size = size,
         .library = lowering.library,
         .per_node = Grouping{.size = ranks, .stride = stride}.per_node(lowering.ranks_per_node)},
        ranks);
    return {call.algorithm, call.radix};
}

}  // namespace

void bind_networks(nb::module_& module) {
    nb::class_<Network>(module, "Network")
        .def(nb::init<>())
        .def("set_between", &set_path<&Network::between>)
        .def("set_within", &set_path<&Network::within>)
        .def("set_extra_between", &set_path<&Network::extra_between>)
        .def("set_extra_within", &set_path<&Network::extra_within>)
        .def_rw("nic_byte", &Network::nic_byte)
        .def_rw("nic_message", &Network::nic_message)
        .def_rw("memory_byte", &Network::memory_byte)
        .def_rw("reduction", &Network::reduction)
        .def_rw("S", &Network::S)
        .def_rw("ranks_per_node", &Network::ranks_per_node)
        .def_rw("extra_latencies", &Network::extra_latencies)
        .def("message", [](const Network& network, Bytes size, bool near, float crowd) {
            const MessageCost cost = network.cost(size, near, {.crowd = {crowd, crowd, crowd}});
            return std::pair(cost.end_to_end(),
                             std::max({cost.gap, later(cost.overhead, cost.per_byte),
                                       later(cost.handling, cost.streaming)}));
        });
    nb::class_<Library>(module, "Library").def(nb::init<std::string, bool, Bytes>());
    nb::class_<Lowering>(module, "Lowering")
        .def(nb::init<>())
        .def(nb::init<Library, Rank, bool, bool>())
        .def_ro("ranks_per_node", &Lowering::ranks_per_node);
    module.def("packed_interconnect", [](const Network& network, const Lowering& lowering) {
        return to_array(Interconnect{network, lowering}.packed());
    });
    module.def("algorithms_of", &algorithms_of);
    module.def("choice_for", &choice_for);

    nb::class_<Outline>(module, "Outline").def(nb::init<const Program&, Rank>());
    module.def("estimates",
               [](const std::vector<const Outline*>& outlines, const Network& network) {
                   std::vector<double> times;
                   times.reserve(outlines.size());
                   for (const Outline* outline : outlines)
                       times.push_back(outline->estimate(network));
                   return to_array(std::move(times));
               });
    module.def("chained_communication", &chained_communication);
    module.def("quiet_times", [](const Program& program, const Network& network) {
        const QuietTimes times = interruptibly([&] { return quiet_times(program, network); });
        return std::pair(times.mean, times.slowest);
    });
}

}  // namespace detour::binding
