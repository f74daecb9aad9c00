#pragma once

#include <array>
#include <memory>
#include <vector>

#include "node/core_plan.hpp"
#include "node/memory.hpp"
#include "node/sibling.hpp"
#include "node/slowed.hpp"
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

    [[nodiscard]] const Layout& layout() const { return spec_.layout; }
    [[nodiscard]] const Memory& memory() const { return memory_; }

    [[nodiscard]] const CorePlan& plan(Rank rank, std::int64_t thread = 0) const {
        if (set_of_seat_.empty()) return used_.front().plan;
        return used_[set_of_seat_[layout().seat(rank, thread)]].plan;
    }

    /// Whether more of an enclave's work is released than its scheduler will ever run.
    [[nodiscard]] bool overloaded(std::size_t enclave) const;

    /// Whether no core ever has a detour.
    [[nodiscard]] bool quiet() const;
    [[nodiscard]] bool any_stepped() const;
    [[nodiscard]] double largest_share_taken() const;

    /// Computation, on the cores that space sharing leaves it.
    [[nodiscard]] Picoseconds stretch(Picoseconds compute) const {
        return scale(compute, application_.of, application_.cores);
    }

    struct Streams {
        std::array<Stream, most_noise_sources + most_enclaves + 1> all;
        std::optional<Sibling> sibling;
        std::optional<Slowed> slowed;
    };

    /// A thread's detours, written to `room`; for a stepped core, its noise alone.
    std::span<const Stream> streams(Rank rank, std::int64_t thread, Streams& room) const {
        std::size_t count = 0;
        const CorePlan& core = plan(rank, thread);
        for (const std::size_t source : core.guests().noise)
            room.all[count++] =
                placement_.noise(source, spec_.noise[source].parts.pinned.get(), rank, thread);
        if (has_steady_loss_) count = add_steady_losses(core, rank, thread, room, count);
        if (core.path() == CorePlan::Path::releases) {
            for (const std::size_t enclave : core.enclaves()) {
                room.all[count++] = placement_.enclave(enclave, rank / layout().ranks);
            }
        } else if (core.path() == CorePlan::Path::shared) {
            room.all[count++] = core.schedule(rank / layout().ranks);
        }
        return std::span(room.all).first(count);
    }

    /// The source that makes a thread always slow, if any does.
    [[nodiscard]] std::optional<std::size_t> permanent(const CorePlan& core, Rank rank) const;

    /// The time that one source has taken from a rank's first thread by slowing it, up to each of
    /// `times` and from some fixed moment on. They are replaced by that.
    void slowed_by(std::size_t source, Rank rank, std::span<Picoseconds> times) const;

    /// The one source of detours, if all cores have one and the same and it repeats. Ranks that
    /// are always slow have that too.
    [[nodiscard]] const Cycle* sole_cycle() const { return sole_cycle_; }

    /// Whether no rank is always slow, and no core has a sibling at work.
    [[nodiscard]] bool at_full_speed() const { return !has_steady_loss_; }

    /// The sole cycle's shift on a thread's core.
    [[nodiscard]] Picoseconds sole_shift(Rank rank, std::int64_t thread) const {
        if (sole_noise_) return placement_.noise_shift(*sole_noise_, rank, thread);
        const CorePlan& core = used_.front().plan;
        const std::int64_t node = layout().ranks == 1 ? rank : rank / layout().ranks;
        if (core.path() == CorePlan::Path::shared) return core.schedule(node).shift;
        return placement_.enclave(core.enclaves().front(), node).shift;
    }

    [[nodiscard]] std::unique_ptr<SteppedCore> stepped_core(Rank rank, std::int64_t thread) const;

    /// Rows of enclave, start and duration: what the scheduler lets onto a thread's core.
    [[nodiscard]] std::vector<std::int64_t> slices(Rank rank, std::int64_t thread,
                                                   Picoseconds begin, Picoseconds end) const;

    /// Replays the schedulers from 0 to `end`. Nodes differ only by chance, so on a large machine
    /// this stops after as many as take about a tenth of a second. If the scheduler listens, it
    /// covers only the cores that the application does not use.
    [[nodiscard]] EnclaveReport report(std::int64_t nodes, Picoseconds end) const;

  private:
    std::size_t add_steady_losses(const CorePlan& core, Rank rank, std::int64_t thread,
                                  Streams& room, std::size_t count) const;
    [[nodiscard]] const Cycle* find_sole_cycle() const;

    NodeSpec spec_;
    NodeSpec spare_spec_;
    Placement placement_;
    Partition application_{.cores = 1, .of = 1};
    const Cycle* sole_cycle_ = nullptr;
    std::optional<std::size_t> sole_noise_;  ///< Its place in the noise, if it is noise.
    bool has_steady_loss_ = false;
    std::vector<CoreSet> used_;             ///< The application's cores.
    std::vector<CoreSet> spare_;            ///< Those that only enclaves use.
    std::vector<std::size_t> set_of_seat_;  ///< Empty if there is only one.
    Memory memory_;
};

}  // namespace detour
