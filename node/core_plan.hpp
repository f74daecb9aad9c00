#pragma once

#include <string>
#include <vector>

#include "node/dispatcher.hpp"
#include "node/node_spec.hpp"
#include "node/placement.hpp"

namespace detour {

/// Whether more of an enclave's work is released than its scheduler will ever run.
bool overloaded(const NodeSpec& spec, const Enclave& enclave);

/// How to model the cores that have one set of noise sources and enclaves. Refuses loads that do
/// not fit.
class CorePlan {
  public:
    enum class Path : std::uint8_t {
        noise_only,
        releases,  ///< The enclaves' releases are detours like the noise.
        shared,    ///< All nodes see one precomputed schedule, shifted.
        stepped,   ///< Each core plays its own scheduler.
    };

    CorePlan(const NodeSpec& spec, const Placement& placement, std::vector<std::size_t> noise,
             std::vector<std::size_t> enclaves, bool precompute);

    [[nodiscard]] Path path() const { return path_; }
    [[nodiscard]] const std::vector<std::size_t>& noise() const { return noise_; }
    [[nodiscard]] const std::vector<std::size_t>& enclaves() const { return enclaves_; }
    [[nodiscard]] const Source* schedule() const { return schedule_.get(); }

    /// A core that was idle this long before time 0 is in its steady state at 0.
    [[nodiscard]] Picoseconds lookback() const { return lookback_; }

    /// The long-run share of the core that the application cannot have.
    [[nodiscard]] double share_taken() const { return share_taken_; }

    /// A node's dispatcher at `time`: in its steady state, or empty if the scheduler listens.
    [[nodiscard]] Dispatcher dispatcher(std::int64_t node, Picoseconds time) const;

  private:
    void measure_loads();
    void choose_path(bool precompute);
    [[nodiscard]] SourcePtr repeating_schedule() const;
    [[nodiscard]] Dispatcher dispatcher(const std::vector<Feed>& feeds, Picoseconds origin,
                                        Picoseconds time) const;
    [[nodiscard]] std::vector<Feed> feeds(std::int64_t node) const;
    [[nodiscard]] Dispatcher unshifted_dispatcher(Picoseconds time) const;

    const NodeSpec* spec_;
    const Placement* placement_;
    std::vector<std::size_t> noise_;
    std::vector<std::size_t> enclaves_;
    std::vector<std::string> names_;
    Picoseconds cycle_;
    Path path_ = Path::noise_only;
    SourcePtr schedule_;
    Load let_through_;
    double share_taken_ = 0;
    Picoseconds lookback_ = 0;
    Picoseconds queue_lookback_ = 0;  ///< The same for the scheduler's queues.
};

}  // namespace detour
