// Best effort, gang scheduling and space sharing all run work in the order of its release. They
// differ in how releases line up between nodes, and in whose cores the work runs on.

#include "schedulers/scheduler.hpp"

namespace detour {
namespace {

class OldestFirst final : public Policy {
  public:
    Decision pick(Picoseconds /*now*/, std::span<const Demand> demands) override {
        return {oldest(demands)};
    }
};

class FirstCome final : public Scheduler {
  public:
    FirstCome(Skew skew, std::optional<Partition> partition) : skew_(skew), partition_(partition) {}

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> /*enclaves*/,
                                                Picoseconds /*origin*/) const override {
        return std::make_unique<OldestFirst>();
    }
    [[nodiscard]] Skew skew() const override { return skew_; }
    [[nodiscard]] bool immediate() const override { return true; }
    [[nodiscard]] std::optional<Partition> partition() const override { return partition_; }

  private:
    Skew skew_;
    std::optional<Partition> partition_;
};

}  // namespace

SchedulerPtr best_effort() { return std::make_shared<FirstCome>(std::nullopt, std::nullopt); }

SchedulerPtr gang(Picoseconds skew) {
    require_skew(skew);
    return std::make_shared<FirstCome>(skew, std::nullopt);
}

SchedulerPtr space_shared(Partition partition) {
    require(partition.cores >= 1 && partition.cores < partition.of,
            "the enclaves or the application would have no core. Give cores from 1 to of - 1.");
    return std::make_shared<FirstCome>(std::nullopt, partition);
}

}  // namespace detour
