#include "sst-components/host/station.hpp"

#include <utility>

namespace detour::sst {
namespace {

constexpr Picoseconds usual_overhead = 1'000'000;

}  // namespace

Station::Station(SST::ComponentId_t id, SST::Params& params)
    : Slots(id, params, true),
      job_(integer_in(params, "job", 0)),
      overhead_(optional_time(params, "overhead").value_or(usual_overhead)),
      recorder_(
          Recorder::join(params.find<std::string>("output", ""),
                         std::to_string(getRank().rank) + "-" + std::to_string(getRank().thread))),
      finish_time_(registerStatistic<std::uint64_t>("finish_time")),
      stolen_time_(registerStatistic<std::uint64_t>("stolen_time")),
      iteration_time_(registerStatistic<std::uint64_t>("iteration_time")) {
    require(getTimeConverter("1ps").getFactor() == 1,
            "SST's time base is not 1 ps. Leave --timebase at its default.");
}

void Station::hold_on(const SST::Params& params, bool alone) {
    if (params.find<bool>("watchdog", false)) {
        if (Watchdog::current() == nullptr) own_watchdog_ = loadComponentExtension<Watchdog>();
    } else if (alone) {
        primary_ = true;
        registerAsPrimaryComponent();
        primaryComponentDoNotEndSim();
    }
}

void Station::begin(bool unfinished) {
    if (own_watchdog_ != nullptr) own_watchdog_->setup();
    Watchdog::notice(0, unfinished ? 1 : 0);
}

void Station::let_go() {
    Watchdog::notice(0, -1);
    if (primary_) primaryComponentOKToEndSim();
}

void Station::mark(const char* name) {
    Repetitions& repetitions = marks_[name];
    if (repetitions.series == nullptr) repetitions.series = &series(name);
    repetitions.series->mark(repetitions.done++, now());
    const auto since = static_cast<std::uint64_t>(now() - std::exchange(last_mark_, now()));
    if (std::string_view(name) != "init") iteration_time_->addData(since);
    if (leads_) recorder_->show_progress(repetitions.done);
}

void Station::add_finish_time() { finish_time_->addData(static_cast<std::uint64_t>(now())); }

void Station::add_stolen_time(Picoseconds stolen) {
    stolen_time_->addData(static_cast<std::uint64_t>(stolen));
}

void Station::leave(const std::vector<Record>& records) {
    guarded(getName(), [&] { recorder_->leave(records); });
}

}  // namespace detour::sst
