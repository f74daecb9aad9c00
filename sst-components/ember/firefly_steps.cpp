#include "sst-components/ember/firefly_steps.hpp"

#include <sst/core/profile/eventHandlerProfileTool.h>

#include "sst-components/network/watchdog.hpp"

namespace detour::sst {

/// Stands in for an event of Firefly's, at the earliest moment at which its step can end.
class FireflySteps::Due : public SST::Event {
  public:
    explicit Due(FireflySteps& steps) : steps_(&steps) {}

  private:
    void execute() override {
        FireflySteps& steps = *steps_;
        delete this;
        steps.task_ = steps.finish();
        steps.task_.start();
    }

    FireflySteps* steps_;

    NotSerializable(Due)
};

FireflySteps*& FireflySteps::loading() {
    thread_local FireflySteps* steps = nullptr;
    return steps;
}

void FireflySteps::run_on(Processor& processor) {
    const bool quiet = processor.model().quiet();
    require(watched_ || quiet,
            "Firefly would not feel the core's detours. Add the node with sst.detour.attach, and "
            "if you give SST --enable-profiling, also give it --enable-profiling='" +
                std::string(option) + "'.");
    if (!quiet || processor.timeline) processor_ = &processor;
}

void FireflySteps::begin(SST::Event*& event) {
    if (processor_ == nullptr) return;
    const Picoseconds now = processor_->now();
    const auto due = static_cast<Picoseconds>(event->getDeliveryTime());
    if (held_ != nullptr || now < ends_)
        throw Error("Firefly takes two steps at once on one core. Use the Firefly of SST 16.");
    work_ = due - now;
    processor_->begin_work();
    ends_ = processor_->end_of_step(work_);
    const bool settled = work_ == 0 || (!processor_->live() && !processor_->timeline);
    if (ends_ == due && settled) return;

    held_ = event;
    event = new Due(*this);
    event->copyAllDeliveryInfo(held_);
    event->setDeliveryTime(static_cast<SST::SimTime_t>(ends_));
    Watchdog::notice(1);
}

Task FireflySteps::finish() {
    while ((ends_ = processor_->end_of_step(work_)) > processor_->now()) {
        co_await processor_->sleep_until(ends_);
    }
    Watchdog::notice(-1);
    processor_->ended_step(work_, activity_);
    std::exchange(held_, nullptr)->execute();
}

class FireflyStepsTool : public SST::Profile::EventHandlerProfileTool {
  public:
    SST_ELI_REGISTER_PROFILETOOL(FireflyStepsTool, SST::Profile::EventHandlerProfileTool, "detour",
                                 "firefly_steps", DETOUR_ELI_VERSION,
                                 "Makes Firefly's time on the host feel the detours of its "
                                 "detour.node. sst.detour.attach turns it on.")

    FireflyStepsTool(const std::string& its_name, SST::Params& params)
        : EventHandlerProfileTool(its_name, params) {
        profile_sends_ = true;
        profile_receives_ = false;
    }

    std::uintptr_t registerHandler(const SST::AttachPointMetaData& /*link*/) override { return 0; }

    std::uintptr_t registerLinkAttachTool(const SST::AttachPointMetaData& link) override {
        FireflySteps* steps = FireflySteps::loading();
        const std::string& port = dynamic_cast<const SST::EventHandlerMetaData&>(link).port_name;
        const bool delays = port == "FromDriver" || port == "ToMe" || port == "ToDriver" ||
                            port.starts_with("ProcessQueuesStateSelfLink");
        if (steps == nullptr || !delays) return 0;
        steps->watched_ = true;
        return reinterpret_cast<std::uintptr_t>(steps);
    }

    void eventSent(std::uintptr_t key, SST::Event*& event) override {
        if (key == 0) return;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): SST keeps a tool's key as an integer
        guarded("app", [&] { reinterpret_cast<FireflySteps*>(key)->begin(event); });
    }

    void outputData(SST::Util::DataRecord* /*record*/, SST::RankInfo /*rank*/) override {}
};

}  // namespace detour::sst
