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
    /// Without `precompute`, every core that hosts an enclave is stepped, with every piece and
    /// decision. Results are the same.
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

    /// The application's cores, by their plans.
    [[nodiscard]] const std::vector<CoreSet>& core_sets() const { return used_; }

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

    /// A thread's detours, written to `room`; for a stepped core, its noise alone. `marks` are the
    /// core's, or none.
    std::span<const Stream> streams(Rank rank, std::int64_t thread, Streams& room,
                                    std::span<Bookmark> marks) const {
        std::size_t count = 0;
        const CorePlan& core = plan(rank, thread);
        for (const CorePlan::Track& track : core.tracks())
            room.all[count++] = core.stream(track, rank, thread, marks);
        if (core.has_untracked_sibling() || !core.guests().permanent.empty())
            count = add_steady_losses(core, rank, thread, room, count);
        return std::span(room.all).first(count);
    }

    /// The source that makes a thread always slow, if any does.
    [[nodiscard]] std::optional<std::size_t> permanent(const CorePlan& core, Rank rank) const;

    /// The time that one source has taken from a rank's first thread by slowing it, up to each of
    /// `times` and from some fixed moment on. They are replaced by that.
    void slowed_by(std::size_t source, Rank rank, std::span<Picoseconds> times) const;

    [[nodiscard]] std::unique_ptr<SteppedCore> stepped_core(Rank rank, std::int64_t thread,
                                                            std::span<Bookmark> marks) const;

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

    NodeSpec spec_;
    NodeSpec spare_spec_;
    Placement placement_;
    Partition application_{.cores = 1, .of = 1};
    std::vector<CoreSet> used_;             ///< The application's cores.
    std::vector<CoreSet> spare_;            ///< Those that only enclaves use.
    std::vector<std::size_t> set_of_seat_;  ///< Empty if there is only one.
    Memory memory_;
};

}  // namespace detour
