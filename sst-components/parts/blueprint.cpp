#include "sst-components/parts/blueprint.hpp"

#include <algorithm>

namespace detour::sst {
namespace {

/// Beside the ranks whose first threads have these cores, or beside all.
Group group_of(std::int64_t first_node, std::int64_t nodes, const Layout& layout,
               const std::vector<std::int64_t>& cores) {
    Group group{first_node, nodes, layout.ranks, {}};
    for (Rank rank = 0; rank < layout.ranks; ++rank) {
        if (cores.empty() ||
            std::ranges::count(cores, layout.thread_cores[layout.seat(rank, 0)]) > 0)
            group.cores.push_back(rank);
    }
    return group;
}

Blueprint build(const Parts& parts, const Library& library, NodeSpec spec, std::int64_t nodes,
                std::int64_t node) {
    spec.keeps_figures = parts.keep_figures;
    Blueprint blueprint;
    blueprint.library = library;
    blueprint.application = group_of(0, nodes, spec.layout, {});
    // On a staging node there is no application to protect.
    if (parts.scheduler != nullptr && node < nodes) spec.scheduler = parts.scheduler->scheduler();
    for (const SourceAPI* noise : parts.noise)
        spec.noise.push_back({noise->source(), noise->skew(), noise->cores(), noise->pinned()});

    std::int64_t next_staging_node = nodes;
    for (const EnclaveAPI* part : parts.enclaves) {
        const Enclave enclave = part->enclave();
        const std::optional<Motif> motif = part->motif();
        const std::int64_t staging = motif ? motif->staging_nodes : 0;
        const Group group = group_of(staging > 0 ? next_staging_node : 0,
                                     staging > 0 ? staging : nodes, spec.layout, enclave.cores);
        next_staging_node += staging;
        if (group.first_node <= node && node < group.first_node + group.nodes) {
            spec.enclaves.push_back(enclave);
        }
        blueprint.names.push_back(enclave.name);
        std::optional<Companion>& companion = blueprint.companions.emplace_back();
        if (!motif) continue;
        require(group.size() > 0,
                "the enclave '" + enclave.name +
                    "' communicates, so it needs the core of a rank's first thread. Name one.");
        require(group.size() <= blueprint.application.size(),
                "the enclave '" + enclave.name +
                    "' has more ranks than the application. Give it fewer staging nodes.");
        companion =
            Companion{*motif,
                      group,
                      {parse_program(group.size(), 1, motif->phases, blueprint.lowering(group)),
                       compute_key(spec.seed).child(enclave.name)}};
    }
    blueprint.model = std::make_unique<NodeModel>(std::move(spec));
    return blueprint;
}

}  // namespace

Rank Group::member_of(Rank rank) const {
    const std::int64_t node = (rank / ranks_per_node) - first_node;
    const auto core = std::ranges::find(cores, rank % ranks_per_node);
    if (node < 0 || node >= nodes || core == cores.end()) return nobody;
    return (node * std::ssize(cores)) + (core - cores.begin());
}

bool Blueprint::live() const {
    return model->spec().scheduler->listens() ||
           std::ranges::any_of(model->spec().enclaves, [](const Enclave& e) { return !e.work; });
}

std::optional<std::size_t> Blueprint::queue_of(Rank rank, std::int64_t thread,
                                               std::size_t slot) const {
    const std::vector<std::size_t>& hosted = model->plan(rank, thread).enclaves();
    for (std::size_t queue = 0; queue < hosted.size(); ++queue) {
        if (model->spec().enclaves[hosted[queue]].name == names[slot]) return queue;
    }
    return std::nullopt;
}

std::unique_ptr<SteppedCore> Blueprint::scheduler_apart(Rank rank, std::int64_t thread) const {
    const std::int64_t node = rank / model->layout().ranks;
    return std::make_unique<SteppedCore>(std::vector<Stream>(), 0,
                                         model->plan(rank, thread).dispatcher(node, 0), false);
}

const Blueprint& Blueprint::share(const Parts& parts, const Library& library, std::uint64_t seed,
                                  std::int64_t nodes, const Texts& layout, std::int64_t node) {
    // Staging nodes differ by the enclave that they serve.
    std::int64_t role = 0;
    std::int64_t end = nodes;
    for (std::size_t i = 0; node >= end && i < parts.enclaves.size(); ++i, ++role) {
        if (const auto motif = parts.enclaves[i]->motif()) end += motif->staging_nodes;
    }
    std::string identity =
        std::to_string(seed) + " " + std::to_string(nodes) + " " + std::to_string(role) + "\n";
    identity += library.name + (library.node_aware ? " node-aware\n" : "\n");
    if (parts.keep_figures) identity += "figures\n";
    for (const auto& [name, value] : layout)
        identity.append(name).append("=").append(value) += '\n';
    if (parts.scheduler != nullptr) identity += parts.scheduler->identity();
    for (const SourceAPI* noise : parts.noise) identity += noise->identity();
    for (const EnclaveAPI* enclave : parts.enclaves) identity += enclave->identity();

    const Blueprint& blueprint = once_for(identity, [&] {
        return build(parts, library, {seed, lay_out(layout), {}, {}}, nodes, node);
    });
    if (parts.scheduler != nullptr) parts.scheduler->forget_parameters();
    for (SourceAPI* noise : parts.noise) noise->forget_parameters();
    for (EnclaveAPI* enclave : parts.enclaves) enclave->forget_parameters();
    return blueprint;
}

}  // namespace detour::sst
