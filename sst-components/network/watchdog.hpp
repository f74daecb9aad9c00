#pragma once

#include "sst-components/support.hpp"

#include <sst/core/componentExtension.h>
#include <sst/core/link.h>

namespace detour::sst {

/// Ends a simulation that has frozen.
///
/// When Firefly runs out of receive streams it polls for ever, so the event queue never empties.
/// One watchdog in each thread is therefore the only thing that keeps the simulation going, and it
/// lets go once no rank works and no packet moves. The simulation ends when all have let go.
class Watchdog : public SST::ComponentExtension {
  public:
    explicit Watchdog(SST::ComponentId_t id);
    ~Watchdog() override { current() = nullptr; }

    /// This thread's, if it has one.
    static Watchdog*& current() {
        thread_local Watchdog* watchdog = nullptr;
        return watchdog;
    }

    void setup() override { arm(patience); }

    /// Something has happened. `working` and `unfinished` change those counts of ranks.
    static void notice(int working = 0, int unfinished = 0) {
        Watchdog* self = current();
        if (self == nullptr) return;
        self->working_ += working;
        self->unfinished_ += unfinished;
        if (!self->noticed_) self->stir();
    }

  private:
    static constexpr Picoseconds patience = second / 1000;

    void stir();
    void arm(Picoseconds delay);
    void check(SST::Event* event);

    SST::Link* timer_;
    int working_ = 0;
    int unfinished_ = 0;
    bool noticed_ = true;
    bool holding_ = true;
    Picoseconds due_ = 0;
    Picoseconds silent_since_ = 0;
    double cpu_seconds_then_ = 0;
};

}  // namespace detour::sst
