// The backlog that a core has at time 0.

#include <doctest/doctest.h>

#include "node/cores.hpp"

namespace detour {
namespace {

constexpr Picoseconds wait = 10'000;

/// Runs each piece so long after its release.
struct Postponing final : Policy {
    Decision pick(Picoseconds now, std::span<const Demand> demands) override {
        if (!demands[0].has_work) return {};
        if (now >= demands[0].released + wait) return {.enclave = 0};
        return {.enclave = std::nullopt, .until = demands[0].released + wait};
    }
};

struct Postponed final : Scheduler {
    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> /*enclaves*/,
                                                Picoseconds /*origin*/) const override {
        return std::make_unique<Postponing>();
    }
    [[nodiscard]] Picoseconds longest_wait() const override { return wait; }
};

}  // namespace

TEST_CASE("work that a scheduler postpones takes its share from time 0 on") {
    NodeSpec spec;
    spec.enclaves.push_back({"a", train(100, 1, 20, 0), {}});
    spec.scheduler = std::make_shared<Postponed>();
    const NodeModel model(spec);
    Cores cores(model, 0, 1);
    cores.start(0);
    CHECK(cores.stolen(0, 1000) == 200);
}

}  // namespace detour
