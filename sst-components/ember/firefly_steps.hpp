#pragma once

#include "sst-components/host/processor.hpp"

#include <string_view>

namespace detour::sst {

/// Makes the time that Firefly spends on the host into work on the rank's core.
///
/// Firefly takes each step of a call (entering, matching, copying, pinning, returning) by sending
/// itself an event with that delay, one at a time. SST shows such events only to a profiling tool,
/// so the tool `detour.firefly_steps` hands them over. An event whose step meets no detour is left
/// as it is, and keeps its place among the events of its moment.
class FireflySteps {
  public:
    /// What turns the tool on, as the value of SST's option --enable-profiling.
    static constexpr std::string_view option = "detour:detour.firefly_steps[event]";

    /// Calls `load`, which builds Firefly, and takes the links that it makes for its delays.
    template <class Load>
    auto watch(Load load) {
        loading() = this;
        auto* loaded = load();
        loading() = nullptr;
        return loaded;
    }

    /// Fails if the core has detours and the tool is off.
    void run_on(Processor& processor);

    /// What a timeline calls the steps from now on.
    void count_as(Activity activity) { activity_ = activity; }

  private:
    friend class FireflyStepsTool;
    class Due;

    static FireflySteps*& loading();
    void begin(SST::Event*& event);
    Task finish();

    Processor* processor_ = nullptr;  ///< None if steps can be left alone.
    bool watched_ = false;
    Activity activity_ = Activity::receive;
    Picoseconds work_ = 0;
    Picoseconds ends_ = 0;
    SST::Activity* held_ = nullptr;
    Task task_;
};

}  // namespace detour::sst
