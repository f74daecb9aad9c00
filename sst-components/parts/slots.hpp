#pragma once

#include "sst-components/parts/blueprint.hpp"

#include <sst/core/componentExtension.h>

#define DETOUR_NODE_PARAMETERS                                                                    \
    {"nodes", "The number of nodes that the application runs on.", nullptr},                      \
        {"ranks_per_node", "The application's ranks in a node.", "1"},                            \
        {"threads_per_rank", "The threads of each rank, each on a core of its own.", "1"},        \
        {"cores_per_node", "The physical cores of a node. Without it, those in use.", ""},        \
        {"smt", "The hardware threads of each core.", "1"},                                       \
        {"domains", "The groups of cores that share a memory.", "1"},                             \
        {"domain_bandwidth", "Of each domain's memory, in bytes a second; 0 is no limit.", "0"},  \
        {"switch", "What the application loses after an enclave has run, with a unit.", "0"},     \
        {"reserved_cores", "The cores of a node that take its movable noise.", "0"},              \
        {"sibling_speed", "Moves that noise to idle hardware threads: a core's speed then.", ""}, \
        {"library", "Whose rules the algorithm auto follows: openmpi or mpich.", "openmpi"},      \
        {"node_aware", "Whether that library first gathers the ranks of each node.", "true"},     \
        {"seed", "Seeds all random streams.", "0"}

#define DETOUR_NODE_SLOTS                                                                        \
    {"scheduler", "The node scheduler. Without one, best effort.", "detour::sst::SchedulerAPI"}, \
        {"enclaves", "The enclaves, numbered from 0.", "detour::sst::EnclaveAPI"},               \
        {"noise", "The sources of noise, numbered from 0.", "detour::sst::SourceAPI"}

namespace detour::sst {

/// The node model that a component's parameters and the parts in its slots describe.
class Slots : public SST::ComponentExtension {
  public:
    Slots(SST::ComponentId_t id, SST::Params& params, bool keep_figures)
        : ComponentExtension(id), blueprint_(load_blueprint(params, keep_figures)) {}

    [[nodiscard]] const Blueprint& blueprint() const { return blueprint_; }

  protected:
    [[nodiscard]] const std::vector<EnclaveAPI*>& enclaves() const { return enclaves_; }

  private:
    template <class API>
    std::vector<API*> load_all(const std::string& slot);
    const Blueprint& load_blueprint(SST::Params& params, bool keep_figures);

    std::vector<EnclaveAPI*> enclaves_;
    const Blueprint& blueprint_;
};

}  // namespace detour::sst
