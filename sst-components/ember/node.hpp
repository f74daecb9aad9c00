#pragma once

#include "sst-components/host/host.hpp"

#include <sst/elements/hermes/hermes.h>

#include "sst-components/ember/firefly_steps.hpp"

namespace detour::sst {

/// How detour.mpi treats the calls of an Ember motif.
struct CallOptions {
    bool charge_overhead = false;
    std::vector<std::string> data_unused;  ///< Operations to lower even if they have real buffers.
    std::map<std::string, std::string> algorithms;  ///< By operation.
};

class Node : public SST::Hermes::OS {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(Node, "detour", "node", DETOUR_ELI_VERSION,
                                  "The core of one Ember rank, with noise and enclaves. It goes in "
                                  "the engine's slot OS, and needs detour.mpi as the engine's API.",
                                  SST::Hermes::OS)
    SST_ELI_DOCUMENT_PARAMS(
        DETOUR_HOST_PARAMETERS,
        {"ranks", "The ranks in this job. Without it, nodes times ranks_per_node.", ""},
        {"overhead",
         "CPU time to send or to receive a message, with a unit, beside Firefly's own. Without it: "
         "none for the motif's messages, and 1us for those of lowered collectives and of enclaves.",
         ""},
        {"collectives",
         "Collectives to lower to point-to-point calls, such as 'allreduce=ring; "
         "barrier=dissemination'. Firefly does the others.",
         ""},
        {"data_unused",
         "Operations, such as 'allreduce; allgather', whose results the motifs never read. Others "
         "are left to Firefly where their buffers hold data.",
         ""})
    SST_ELI_DOCUMENT_PORTS({"nic", "To a detour.shared_nic, if an enclave communicates.", {}})
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({"os", "The firefly.hades.", "SST::Hermes::OS"},
                                        DETOUR_NODE_SLOTS)
    SST_ELI_DOCUMENT_STATISTICS(DETOUR_STATION_STATISTICS)

    Node(SST::ComponentId_t id, SST::Params& params);

    void _componentInit(unsigned phase) override { inner_->_componentInit(phase); }
    void _componentSetup() override;
    void finish() override;
    void printStatus(SST::Output& out) override { inner_->printStatus(out); }
    int getRank() override { return inner_->getRank(); }
    int getNodeNum() override { return inner_->getNodeNum(); }
    SST::Hermes::NodePerf* getNodePerf() override { return inner_->getNodePerf(); }
    SST::Thornhill::DetailedCompute* getDetailedCompute() override {
        return inner_->getDetailedCompute();
    }
    SST::Thornhill::MemoryHeapLink* getMemHeapLink() override { return inner_->getMemHeapLink(); }

    [[nodiscard]] OS* inner() const { return inner_; }
    [[nodiscard]] Host& host() const { return *host_; }
    [[nodiscard]] FireflySteps& steps() { return steps_; }
    [[nodiscard]] const CallOptions& options() const { return options_; }
    [[nodiscard]] Rank ranks() const { return ranks_; }

  private:
    FireflySteps steps_;
    OS* inner_;
    Host* host_ = nullptr;
    CallOptions options_;
    Rank ranks_ = 0;
};

}  // namespace detour::sst
