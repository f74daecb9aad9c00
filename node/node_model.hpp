#pragma once

#include <array>
#include <memory>
#include <vector>

#include "node/core_plan.hpp"
#include "node/stepped_core.hpp"
#include "node/timeline.hpp"

namespace detour {

/// The enclaves' figures over a run, from the first `nodes` nodes.
struct EnclaveReport {
    std::vector<EnclaveFigures> figures;
    std::int64_t nodes = 0;
};

/// The model of every node of a machine. Immutable, so all threads share one. What changes during
/// a run is in `Cores`.
class NodeModel {
  public:
    /// Without `precompute`, every core that hosts an enclave is stepped. Results are the same.
    explicit NodeModel(NodeSpec spec, bool precompute = true);
    NodeModel(const NodeModel&) = delete;
    NodeModel& operator=(const NodeModel&) = delete;
    ~NodeModel() = default;

    [[nodiscard]] const NodeSpec& spec() const { return spec_; }
    [[nodiscard]] const Placement& placement() const { return placement_; }

    [[nodiscard]] const CorePlan& plan(Rank rank) const {
        if (plans_.size() == 1) return plans_.front();
        return plans_[plan_of_core_[static_cast<std::size_t>(rank % spec_.ranks_per_node)]];
    }

    /// Whether no core ever has a detour.
    [[nodiscard]] bool quiet() const;
    [[nodiscard]] bool any_stepped() const;
    [[nodiscard]] double largest_share_taken() const;

    /// Computation, on the cores that space sharing leaves it.
    [[nodiscard]] Picoseconds stretch(Picoseconds compute) const {
        return scale(compute, application_.of, application_.cores);
    }

    using Streams = std::array<Stream, most_noise_sources + most_enclaves>;

    /// A rank's detours, written to `room`; for a stepped core, its noise alone.
    std::span<const Stream> streams(Rank rank, Streams& room) const {
        std::size_t count = 0;
        const CorePlan& core = plan(rank);
        for (const std::size_t source : core.noise())
            room[count++] = placement_.noise(source, rank);
        if (core.path() == CorePlan::Path::releases) {
            for (const std::size_t enclave : core.enclaves()) {
                room[count++] = placement_.enclave(enclave, rank / spec_.ranks_per_node);
            }
        } else if (core.path() == CorePlan::Path::shared) {
            room[count++] = {core.schedule(), {}, placement_.origin(rank / spec_.ranks_per_node)};
        }
        return std::span(room).first(count);
    }

    /// The one source of detours, if all cores have one and the same and it repeats.
    [[nodiscard]] const Cycle* sole_cycle() const { return sole_cycle_; }

    /// Its shift on a rank's core.
    [[nodiscard]] Picoseconds sole_shift(Rank rank) const {
        if (!spec_.noise.empty()) return placement_.noise(0, rank).shift;
        const std::int64_t node = spec_.ranks_per_node == 1 ? rank : rank / spec_.ranks_per_node;
        const bool shared = plans_.front().path() == CorePlan::Path::shared;
        return shared ? placement_.origin(node) : placement_.enclave(0, node).shift;
    }

    [[nodiscard]] std::unique_ptr<SteppedCore> stepped_core(Rank rank) const;

    /// Rows of enclave, start and duration: what the scheduler lets onto a rank's core.
    [[nodiscard]] std::vector<std::int64_t> slices(Rank rank, Picoseconds begin,
                                                   Picoseconds end) const;

    /// Replays the schedulers from 0 to `end`. Nodes differ only by chance, so on a large machine
    /// this stops after as many as take about a tenth of a second. Not for schedulers that listen.
    [[nodiscard]] EnclaveReport report(std::int64_t nodes, Picoseconds end) const;

  private:
    NodeSpec spec_;
    Placement placement_;
    Partition application_{.cores = 1, .of = 1};
    const Cycle* sole_cycle_ = nullptr;
    std::vector<CorePlan> plans_;
    std::vector<std::size_t> plan_of_core_;
};

}  // namespace detour
