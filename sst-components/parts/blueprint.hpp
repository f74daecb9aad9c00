#pragma once

#include "sst-components/parts/enclave.hpp"

#include <memory>

#include "motifs/patterns/program_script.hpp"
#include "node/node_model.hpp"

namespace detour::sst {

/// The ranks that run one program: the same ones of consecutive nodes.
struct Group {
    std::int64_t first_node = 0;
    std::int64_t nodes = 0;
    std::int64_t ranks_per_node = 1;
    std::vector<std::int64_t> cores;  ///< Counted by the application's ranks in a node.

    [[nodiscard]] Rank size() const { return nodes * std::ssize(cores); }

    [[nodiscard]] Rank rank_of(Rank member) const {
        return ((first_node + (member / std::ssize(cores))) * ranks_per_node) +
               cores[static_cast<std::size_t>(member) % cores.size()];
    }

    /// `nobody` for a rank outside the group.
    [[nodiscard]] Rank member_of(Rank rank) const;
};

/// An enclave that communicates.
struct Companion {
    Motif motif;
    Group group;
    ProgramScripts scripts;
};

/// The subcomponents in a core's slots.
struct Parts {
    SchedulerAPI* scheduler = nullptr;
    std::vector<SourceAPI*> noise;
    std::vector<EnclaveAPI*> enclaves;
    bool keep_figures = false;  ///< For the enclaves' statistics, which slows the cores down.
};

/// All that the cores with the same parts have in common. Built once in each process.
struct Blueprint {
    Group application;
    Library library;
    std::vector<std::string> names;                    ///< Of the enclaves, by slot.
    std::vector<std::optional<Companion>> companions;  ///< By slot.
    std::unique_ptr<const NodeModel> model;            ///< With the enclaves that this node hosts.

    /// For the collectives of a group's program.
    [[nodiscard]] Lowering lowering(const Group& group) const {
        return {.library = library, .ranks_per_node = std::ssize(group.cores)};
    }

    /// Whether enclaves' figures depend on the run, so that a replay cannot give them.
    [[nodiscard]] bool live() const;

    /// The place of a slot's enclave among those on a thread's core, if it is one of them.
    [[nodiscard]] std::optional<std::size_t> queue_of(Rank rank, std::int64_t thread,
                                                      std::size_t slot) const;

    /// The enclaves' scheduler, for a core that does not step it as a part of itself.
    [[nodiscard]] std::unique_ptr<SteppedCore> scheduler_apart(Rank rank,
                                                               std::int64_t thread) const;

    static const Blueprint& share(const Parts& parts, const Library& library, std::uint64_t seed,
                                  std::int64_t nodes, const Texts& layout, std::int64_t node);
};

}  // namespace detour::sst
