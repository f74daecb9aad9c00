#pragma once

#include "sst-components/host/actor.hpp"

#include <deque>
#include <map>

#include "sst-components/host/station.hpp"

/// What detour.node and detour.rank have in common.
#define DETOUR_HOST_PARAMETERS \
    DETOUR_STATION_PARAMETERS, {"core", "This rank's number in the node, from 0.", "0"}

namespace detour::sst {

/// Everything on one core but the application itself: the node model, the enclaves that
/// communicate with their hand-over of data, and the records.
class Host : public Station {
  public:
    Host(SST::ComponentId_t id, SST::Params& params);

    [[nodiscard]] Processor& processor() const { return *processor_; }
    [[nodiscard]] bool runs_application() const { return application_.member() != nobody; }
    [[nodiscard]] Actor& application() { return application_; }
    [[nodiscard]] bool feeds_enclaves() const { return feeds_; }

    void setup() override;
    void finish() override;

    /// Names what the application is doing, should it never get past that. Keeps the pointer.
    void note(const char* call, std::int64_t peer = nobody) {
        call_ = call;
        peer_ = peer;
    }

    /// Ends an iteration for the enclaves that take data from the application.
    Task hand_over();

    void finish_application();

    /// Adds to a count in this rank's record.
    void count(const char* name) { ++counts_[name]; }

  private:
    struct Guest {
        EnclaveAPI* part = nullptr;
        const Companion* companion = nullptr;
        std::optional<Actor> actor;
        Task task;
        std::int64_t batches = 0;  ///< That this core's rank has handed to it.
        Picoseconds waited = 0;
        std::optional<Picoseconds> finished;
        std::optional<EnclaveFigures> figures;
    };

    Task run_guest(std::size_t slot);
    [[nodiscard]] Rank consumer(const Companion& companion) const;
    void one_less_running();

    std::deque<Guest> guests_;
    Processor* processor_;
    Actor application_;
    bool feeds_ = false;
    int running_ = 0;
    std::int64_t iterations_ = 0;
    const char* call_ = "start";
    std::int64_t peer_ = nobody;
    std::optional<Picoseconds> finished_;
    Picoseconds stolen_ = 0;
    std::map<std::string_view, std::int64_t> counts_;
};

}  // namespace detour::sst
