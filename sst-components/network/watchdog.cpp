#include "sst-components/network/watchdog.hpp"

#include <ctime>
#include <utility>

#include "sst-components/network/relay.hpp"

namespace detour::sst {
namespace {

double cpu_seconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

}  // namespace

Watchdog::Watchdog(SST::ComponentId_t id)
    : ComponentExtension(id),
      timer_(configureSelfLink("detour.watchdog", "1ps",
                               new SST::Event::Handler<Watchdog, &Watchdog::check>(this))) {
    current() = this;
    registerAsPrimaryComponent();
    primaryComponentDoNotEndSim();
}

void Watchdog::arm(Picoseconds delay) {
    due_ = static_cast<Picoseconds>(getCurrentSimCycle()) + delay;
    timer_->send(static_cast<SST::SimTime_t>(delay), nullptr);
}

void Watchdog::stir() {
    noticed_ = true;
    if (!std::exchange(holding_, true)) primaryComponentDoNotEndSim();
    arm(patience);
}

void Watchdog::check(SST::Event* /*event*/) {
    const auto now = static_cast<Picoseconds>(getCurrentSimCycle());
    if (now != due_) return;
    if (std::exchange(noticed_, false)) {
        silent_since_ = now;
        cpu_seconds_then_ = cpu_seconds();
        arm(patience);
        return;
    }
    // A long wait that is sound, as for memory to be pinned, passes in no real time. A freeze
    // takes the processor all the while.
    constexpr double frozen_after_seconds = 2;
    const bool frozen = cpu_seconds() - cpu_seconds_then_ > frozen_after_seconds;
    if (now < time_limit && (working_ > 0 || (unfinished_ > 0 && !frozen))) {
        arm(std::min(now - silent_since_, time_limit - now));
    } else if (std::exchange(holding_, false)) {
        primaryComponentOKToEndSim();
    }
}

class WatchedLink : public Relay {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(WatchedLink, "detour", "watched_link", DETOUR_ELI_VERSION,
                                  "Tells the watchdog of detour.node that packets still move.",
                                  SST::Interfaces::SimpleNetwork)
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({"network", "The link to the router.",
                                         "SST::Interfaces::SimpleNetwork"})

    WatchedLink(SST::ComponentId_t id, SST::Params& /*params*/, int vns) : Relay(id, vns) {}

    Request* recv(int vn) override {
        Request* packet = Relay::recv(vn);
        if (packet != nullptr) Watchdog::notice();
        return packet;
    }
};

}  // namespace detour::sst
