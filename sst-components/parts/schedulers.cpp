// The subcomponents for the slot `scheduler`.

#include "sst-components/support.hpp"

namespace detour::sst {

class BestEffortScheduler : public SchedulerAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(BestEffortScheduler, "detour", "best_effort", DETOUR_ELI_VERSION,
                                  "Runs enclaves' work at once, uncoordinated between nodes.",
                                  detour::sst::SchedulerAPI)

    using SchedulerAPI::SchedulerAPI;
    [[nodiscard]] SchedulerPtr scheduler() const override { return best_effort(); }
};

class GangScheduler : public SchedulerAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(GangScheduler, "detour", "gang", DETOUR_ELI_VERSION,
                                  "Runs enclaves' work at once, released together on all nodes.",
                                  detour::sst::SchedulerAPI)
    SST_ELI_DOCUMENT_PARAMS({"skew", "Deviation of the nodes' clock error, with a unit.", "0"})

    using SchedulerAPI::SchedulerAPI;
    [[nodiscard]] SchedulerPtr scheduler() const override {
        return gang(optional_time(params(), "skew").value_or(0));
    }
};

class AfterCollectiveScheduler : public SchedulerAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(AfterCollectiveScheduler, "detour", "after_collective",
                                  DETOUR_ELI_VERSION,
                                  "Holds enclaves' work back until a collective ends.",
                                  detour::sst::SchedulerAPI)
    SST_ELI_DOCUMENT_PARAMS({"every", "The collectives from one start to the next.", "1"})

    using SchedulerAPI::SchedulerAPI;
    [[nodiscard]] SchedulerPtr scheduler() const override {
        return after_collective(integer_in(params(), "every", 1));
    }
};

class WhileWaitingScheduler : public SchedulerAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(WhileWaitingScheduler, "detour", "while_waiting",
                                  DETOUR_ELI_VERSION,
                                  "Runs enclaves' work only while the application waits.",
                                  detour::sst::SchedulerAPI)
    SST_ELI_DOCUMENT_PARAMS({"handback", "Time to take the core from an enclave, with a unit.",
                             "0"})

    using SchedulerAPI::SchedulerAPI;
    [[nodiscard]] SchedulerPtr scheduler() const override {
        return while_waiting(optional_time(params(), "handback").value_or(0));
    }
};

class EdfScheduler : public SchedulerAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(EdfScheduler, "detour", "edf", DETOUR_ELI_VERSION,
                                  "Gives each enclave a budget in every period, earliest deadline "
                                  "first.",
                                  detour::sst::SchedulerAPI)
    SST_ELI_DOCUMENT_PARAMS(
        {"period", "Length of a period, with a unit.", nullptr},
        {"utilization", "Each enclave's share of a period, between 0 and 1.", nullptr},
        {"skew",
         "Deviation of the nodes' clock error, with a unit. Without it, periods start at "
         "random.",
         ""},
        {"enclave%d", "Name of an enclave with a reservation of its own; numbered from 0.", ""},
        {"period%d", "That enclave's period.", ""}, {"utilization%d", "That enclave's share.", ""})

    using SchedulerAPI::SchedulerAPI;
    [[nodiscard]] SchedulerPtr scheduler() const override {
        std::vector<NamedReservation> others;
        for (std::string i = "0"; params().contains("enclave" + i);
             i = std::to_string(others.size())) {
            others.push_back({required(params(), "enclave" + i), reservation(i)});
        }
        return edf(reservation(""), others, optional_time(params(), "skew"));
    }

  private:
    [[nodiscard]] Reservation reservation(const std::string& number) const {
        return reserve(required_time(params(), "period" + number),
                       share_in(params(), "utilization" + number));
    }
};

class SpaceSharedScheduler : public SchedulerAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(SpaceSharedScheduler, "detour", "space_shared",
                                  DETOUR_ELI_VERSION,
                                  "Gives the enclaves cores of their own, which stretches the "
                                  "application's computation.",
                                  detour::sst::SchedulerAPI)
    SST_ELI_DOCUMENT_PARAMS({"cores", "Cores for the enclaves.", nullptr},
                            {"of", "Out of how many.", nullptr})

    using SchedulerAPI::SchedulerAPI;
    [[nodiscard]] SchedulerPtr scheduler() const override {
        return space_shared(
            {.cores = integer_in(params(), "cores", 0), .of = integer_in(params(), "of", 0)});
    }
};

}  // namespace detour::sst
