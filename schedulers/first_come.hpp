#pragma once

#include "schedulers/scheduler.hpp"

namespace detour {

class OldestFirst final : public Policy {
  public:
    Decision pick(Picoseconds /*now*/, std::span<const Demand> demands) override {
        return {oldest(demands)};
    }
};

/// Runs work at once, in the order of its release. Its uses differ in how releases line up between
/// nodes, and in whose cores the work runs on.
class FirstCome final : public Scheduler {
  public:
    explicit FirstCome(Skew skew = {}, std::optional<Partition> partition = {})
        : skew_(skew), partition_(partition) {}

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

}  // namespace detour
