#include "sst-components/ember/node.hpp"

namespace detour::sst {

Node::Node(SST::ComponentId_t id, SST::Params& params)
    : OS(id, params), inner_(steps_.watch([this] { return loadUserSubComponent<OS>("os"); })) {
    guarded(getName(), [&] {
        require(inner_ != nullptr, "its slot os is empty. Put the firefly.hades there.");
        host_ = loadComponentExtension<Host>(params);
        steps_.run_on(host_->processor());
        ranks_ = integer_in(params, "ranks", host_->blueprint().application.size());
        options_.charge_overhead = params.contains("overhead") && host_->processor().overhead() > 0;
        options_.data_unused = split(params.find<std::string>("data_unused", ""), ';');
        options_.algorithms = algorithms_in(params.find<std::string>("collectives", ""));
    });
}

void Node::_componentSetup() {
    inner_->_componentSetup();
    host_->setup();
    // The motif computes until its first call.
    Watchdog::notice(1);
}

void Node::finish() {
    inner_->finish();
    host_->finish();
}

}  // namespace detour::sst
