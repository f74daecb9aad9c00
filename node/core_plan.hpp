#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "node/dispatcher.hpp"
#include "node/node_spec.hpp"
#include "node/placement.hpp"

namespace detour {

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

    /// The indices of the noise by where it runs, and of the enclaves.
    struct Guests {
        std::vector<std::size_t> noise;
        std::vector<std::size_t> on_sibling;
        std::vector<std::size_t> permanent;  ///< Of those that a rank has, only the slowest counts.
        std::vector<std::size_t> enclaves;

        static Guests on(const NodeSpec& spec, std::int64_t core);
        bool operator==(const Guests&) const = default;
    };

    CorePlan(const NodeSpec& spec, const Placement& placement, Guests guests, bool precompute);

    [[nodiscard]] Path path() const { return path_; }
    [[nodiscard]] const Guests& guests() const { return guests_; }
    [[nodiscard]] const std::vector<std::size_t>& enclaves() const { return guests_.enclaves; }
    [[nodiscard]] const Load& on_sibling() const { return on_sibling_; }

    /// On the shared path: a node's slices.
    [[nodiscard]] Stream schedule(std::int64_t node) const {
        return {schedule_.get(), {}, shift(node)};
    }

    /// Whether more of an enclave's work is released here than the scheduler will ever run.
    [[nodiscard]] bool overloaded(std::size_t enclave) const { return overloaded_.test(enclave); }

    /// A core that was idle this long before time 0 is in its steady state at 0.
    [[nodiscard]] Picoseconds lookback() const { return lookback_; }

    /// The long-run share of the core that the application cannot have.
    [[nodiscard]] double share_taken() const { return share_taken_; }

    /// A node's dispatcher at `time`: in its steady state, or empty if the scheduler listens.
    [[nodiscard]] Dispatcher dispatcher(std::int64_t node, Picoseconds time) const {
        return dispatcher(node, time, 0);
    }

  private:
    Load measure_noise();
    void measure_loads();
    Load measure_reserved(std::size_t index, Reservation reservation);
    Load measure_allowed(std::size_t index, const Allowance& allowance);
    [[nodiscard]] std::optional<Allowance> allowance_of(std::size_t index) const;
    [[nodiscard]] Load with_switches(Load load) const;

    void choose_path(bool precompute);
    [[nodiscard]] bool is_alike_on_all_nodes() const;
    [[nodiscard]] Picoseconds schedule_period() const;
    [[nodiscard]] SourcePtr repeating_schedule() const;

    /// How far back from a schedule's own time 0 any node looks.
    [[nodiscard]] Picoseconds past() const;

    /// With reservations a node has one clock. Otherwise a schedule follows its one enclave.
    [[nodiscard]] Picoseconds shift(std::int64_t node) const {
        return reserved_ ? placement_->origin(node)
                         : placement_->enclave(enclaves().front(), node).shift;
    }

    /// With all times `back` earlier.
    [[nodiscard]] Dispatcher dispatcher(std::int64_t node, Picoseconds time,
                                        Picoseconds back) const;

    const NodeSpec* spec_;
    const Placement* placement_;
    Guests guests_;
    std::vector<std::string> names_;
    std::bitset<most_enclaves> overloaded_;
    bool reserved_ = false;
    bool carries_over_ = false;  ///< Whether the scheduler gives allowances.
    Picoseconds switch_cost_;
    Load on_sibling_;
    Picoseconds cycle_;
    Path path_ = Path::noise_only;
    SourcePtr schedule_;
    Load let_through_;
    double share_taken_ = 0;
    Picoseconds lookback_ = 0;
    Picoseconds queue_lookback_ = 0;  ///< The same for the scheduler's queues.
};

}  // namespace detour
