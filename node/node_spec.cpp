#include "node/node_spec.hpp"

#include <set>

namespace detour {
namespace {

/// Those of every `step`-th thread are the default.
void settle_cores(std::vector<std::int64_t>& cores, const Layout& layout, std::int64_t step,
                  const std::string& field, const std::string& who) {
    for (const std::int64_t core : cores) {
        require(core >= 0 && core < layout.cores, field,
                who + " asks for core " + std::to_string(core) + ", but a node has cores 0 to " +
                    std::to_string(layout.cores - 1) +
                    ". Choose among those, or raise machine.ranks_per_node or machine.node.cores.");
    }
    if (cores.empty()) {
        for (std::size_t seat = 0; seat < layout.thread_cores.size();
             seat += static_cast<std::size_t>(step))
            cores.push_back(layout.thread_cores[seat]);
    }
    std::ranges::sort(cores);
}

void complete_noise(NodeSpec& spec) {
    const Layout& layout = spec.layout;
    double moved = 0;
    for (std::size_t index = 0; Noise& noise : spec.noise) {
        const std::string field = "noise[" + std::to_string(index++) + "]";
        require_skew(noise.skew);
        settle_cores(noise.cores, layout, 1, "noise", "a source");
        noise.parts = {.pinned = noise.source, .movable = nullptr};
        if (!layout.moves_noise()) continue;
        try {
            noise.parts = noise.source->split(noise.source, noise.pinned);
        } catch (const Error& error) {
            throw FieldError(field, error.what());
        }
        if (noise.parts.movable)
            moved += noise.parts.movable->load().share * static_cast<double>(noise.cores.size());
    }
    const double alone = moved;
    for (const Enclave& enclave : spec.enclaves) {
        if (alone == 0 || !enclave.work || enclave.work->endless()) continue;
        for (const std::int64_t core : layout.reserved)
            moved += enclave.runs_on(core) ? enclave.work->load().share : 0;
    }
    require(layout.reserved.empty() ||
                moved <= static_cast<double>(layout.reserved.size()) * (1 + 1e-12),
            "machine.system",
            std::string("a node's movable noise") +
                (moved > alone ? ", with the enclaves on its reserved cores," : "") + " takes " +
                percent(moved) + " of a core, which is more than " +
                std::to_string(layout.reserved.size()) + " reserved can do. Reserve " +
                std::to_string(std::llround(std::ceil(moved))) +
                " or more, or pin some of the noise.");
}

void complete_enclaves(NodeSpec& spec) {
    for (Enclave& enclave : spec.enclaves) {
        const std::string name = "'" + enclave.name + "'";
        require(std::ranges::count(spec.enclaves, enclave.name, &Enclave::name) == 1, "enclaves",
                "two are named " + name + ". Give each a name of its own.");
        require(!enclave.work ||
                    (!enclave.work->steady() && enclave.work->on_node(0) == enclave.work.get()),
                "enclaves", "the work of " + name + " can only be noise. Move it there.");
        require(enclave.memory == 0 || (enclave.work && enclave.memory > 0), "enclaves",
                name +
                    " draws on memory, which only an enclave with a source can. Give it one, or "
                    "leave memory out.");
        settle_cores(enclave.cores, spec.layout, enclave.work ? 1 : spec.layout.threads, "enclaves",
                     name);
        if (enclave.work) continue;
        std::size_t beside_ranks = 0;
        for (Rank rank = 0; rank < spec.layout.ranks; ++rank) {
            beside_ranks +=
                enclave.runs_on(spec.layout.thread_cores[spec.layout.seat(rank, 0)]) ? 1 : 0;
        }
        require(beside_ranks == enclave.cores.size(), "enclaves",
                name +
                    " communicates, so it can only run on the cores of ranks' first threads. Name "
                    "those, or give it a source or staging nodes.");
    }
}

}  // namespace

NodeSpec completed(NodeSpec spec) {
    require(spec.noise.size() <= most_noise_sources, "noise",
            "there are more than 16 sources. Merge some into a trace.");
    require(spec.enclaves.size() <= most_enclaves, "enclaves",
            "there are more than 16. Merge some of them.");
    complete_enclaves(spec);
    complete_noise(spec);
    return spec;
}

NodeSpec spare_cores_of(const NodeSpec& spec) {
    std::set<std::int64_t> cores;
    for (const Enclave& enclave : spec.enclaves)
        cores.insert(enclave.cores.begin(), enclave.cores.end());
    for (const std::int64_t core : spec.layout.thread_cores) cores.erase(core);
    NodeSpec spare = spec;
    spare.noise.clear();
    spare.layout.thread_cores.assign(cores.begin(), cores.end());
    spare.scheduler =
        std::make_shared<FirstCome>(spec.scheduler->skew(), Partition{.cores = 1, .of = 1});
    return spare;
}

std::string percent(double share) {
    const auto tenths = std::llround(share * 1000);
    return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + "%";
}

}  // namespace detour
