#include "sst-components/host/host.hpp"

#include <sst/core/component.h>

#include "sst-components/host/application.hpp"

namespace detour::sst {
namespace {

const Application& shared_application(const SST::Params& params, const Blueprint& blueprint) {
    const Rank ranks = blueprint.application.size();
    std::string identity = std::to_string(ranks);
    for (const char* key : {"phases", "iterations", "seed", "goal", "series", "trace",
                            "training_trace", "trace_point_to_point", "trace_collectives",
                            "collectives", "library", "node_aware", "ranks_per_node"}) {
        identity += "\n" + params.find<std::string>(key, "");
    }
    return once_for(identity, [&] {
        return application_in(params, ranks, blueprint.lowering(blueprint.application));
    });
}

}  // namespace

class RankComponent : public SST::Component {
  public:
    SST_ELI_REGISTER_COMPONENT(
        RankComponent, "detour", "rank", DETOUR_ELI_VERSION,
        "One rank of a motif of detour's, a GOAL schedule or an MPI trace, on a core "
        "with noise and enclaves. On a staging node it runs the enclave alone.",
        COMPONENT_CATEGORY_PROCESSOR)
    SST_ELI_DOCUMENT_PARAMS(DETOUR_HOST_PARAMETERS,
                            {"overhead", "CPU time to send or to receive a message, with a unit.",
                             "1us"},
                            {"goal", "Instead of phases: a file of GOAL text.", ""},
                            DETOUR_APPLICATION_PARAMETERS)
    SST_ELI_DOCUMENT_PORTS({"nic", "To a port of the node's detour.nic.", {}},
                           {"storage", "For the phase output: to a detour.file_system.", {}})
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS(DETOUR_NODE_SLOTS)
    SST_ELI_DOCUMENT_STATISTICS(DETOUR_STATION_STATISTICS)

    RankComponent(SST::ComponentId_t id, SST::Params& params) : Component(id) {
        guarded(getName(), [&] {
            host_ = loadComponentExtension<Host>(params);
            require(host_->processor().connected(),
                    "its port nic is open. Link it to a detour.nic.");
            if (!host_->runs_application()) return;
            application_ = &shared_application(params, host_->blueprint());
        });
    }

    void setup() override {
        host_->setup();
        if (!host_->runs_application()) return;
        task_ = run();
        task_.start();
    }

    void finish() override { host_->finish(); }

  private:
    Task run() {
        host_->note("the wait for a message");
        if (const auto* goal = std::get_if<Goal>(application_)) {
            Task graph = host_->application().run(*goal, [this](const GoalOp& recv) {
                host_->note(recv.peer == any ? "a recv from any rank" : "a recv", recv.peer);
            });
            co_await graph;
        } else {
            Actor& actor = host_->application();
            actor.load(std::get<Scripts>(*application_).of(host_->processor().rank()));
            while (true) {
                co_await actor.iterate();
                if (actor.ended()) break;
                co_await host_->hand_over();
                host_->mark("iteration");
                host_->note("the wait for a message");
            }
        }
        host_->finish_application();
    }

    Host* host_ = nullptr;
    const Application* application_ = nullptr;
    Task task_;
};

}  // namespace detour::sst
