#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "noise-models/source.hpp"

namespace detour {

/// What the application tells the scheduler of its core.
enum class AppEvent : std::uint8_t { computes, waits, leaves_collective };

/// One enclave's queue on one core, as a policy sees it.
struct Demand {
    bool has_work = false;
    Picoseconds released = 0;  ///< When the oldest waiting piece was released.
};

/// Holds until `until`, or until a queue changes or the application is heard, if that is sooner.
struct Decision {
    std::optional<std::size_t> enclave;  ///< Who runs; none leaves the core to the application.
    Picoseconds until = never;
};

/// An enclave's own time, under a scheduler that gives allowances.
struct Clock {
    Picoseconds origin = 0;
    Picoseconds repeats = 1;  ///< A policy that draws should draw the same at moments so far apart.
    RandomKey draws;
};

/// A scheduler's state on one core. Time never goes back, and may start before 0.
class Policy {
  public:
    virtual ~Policy() = default;
    [[nodiscard]] virtual Decision pick(Picoseconds now, std::span<const Demand> demands) = 0;
    virtual void ran(std::size_t /*enclave*/, Picoseconds /*duration*/) {}
    virtual void hear(AppEvent /*event*/, Picoseconds /*now*/) {}
    virtual void set_clock(std::size_t /*enclave*/, const Clock& /*clock*/) {}

    /// Asked as the application begins to compute. A value takes the core back at that cost, even
    /// from slices that noise has made `late`. Without one, those run first.
    virtual std::optional<Picoseconds> handback(Picoseconds /*now*/, bool /*late*/) {
        return std::nullopt;
    }
};

/// The enclave whose waiting work was released first.
inline std::optional<std::size_t> oldest(std::span<const Demand> demands) {
    std::optional<std::size_t> first;
    for (std::size_t i = 0; i < demands.size(); ++i) {
        if (demands[i].has_work && (!first || demands[i].released < demands[*first].released)) {
            first = i;
        }
    }
    return first;
}

/// A promise of `budget` in every `period`, counted from the node's origin, and of no more.
struct Reservation {
    Picoseconds period;
    Picoseconds budget;

    [[nodiscard]] double share() const {
        return static_cast<double>(budget) / static_cast<double>(period);
    }
};

/// A limit that holds only on average, because what an enclave has used carries over.
struct Allowance {
    double share;           ///< What it gets in the long run, if it always has work.
    Picoseconds slice;      ///< About the longest that it then runs at a time,
    Picoseconds period;     ///< and the time from one such slice to the next.
    Picoseconds burst;      ///< The most by which it is ever ahead of that share, or behind.
    Picoseconds cycle = 1;  ///< With which the policy's rules repeat, from its clock's origin on.
    bool promised = false;  ///< Whether it has that share whatever the others ask for.
};

/// `cores` out of every `of` belong to the enclaves.
struct Partition {
    std::int64_t cores;
    std::int64_t of;
};

/// A node scheduler: immutable, and shared by all cores. Only `start` must be written. The
/// other functions state facts, from which follow the backlog at time 0 and the fastest path.
class Scheduler {
  public:
    virtual ~Scheduler() = default;

    /// The state for a core that hosts these enclaves, on a node whose clock reads 0 at `origin`.
    [[nodiscard]] virtual std::unique_ptr<Policy> start(std::span<const std::string> enclaves,
                                                        Picoseconds origin) const = 0;

    [[nodiscard]] virtual Skew skew() const { return std::nullopt; }

    /// Whether work runs as soon as it is released, so that the releases are the detours.
    [[nodiscard]] virtual bool immediate() const { return false; }

    /// The longest that the policy lets the core go without running work that is waiting, unless
    /// that follows from a reservation or an allowance. It is played from so much before time 0.
    [[nodiscard]] virtual Picoseconds longest_wait() const { return 0; }

    /// Whether the policy wants `hear` called.
    [[nodiscard]] virtual bool listens() const { return false; }

    /// Whether enclaves may make way when the application wants its core.
    [[nodiscard]] virtual bool yields() const { return listens(); }

    /// Set if the oldest work runs whenever the application waits, and never otherwise: the cost of
    /// a handback from a slice, which is free if none is under way or late. A core may then leave
    /// out the calls for a whole wait and the work after it, and for the ends of collectives.
    [[nodiscard]] virtual std::optional<Picoseconds> fills_waits() const { return std::nullopt; }

    /// Whether the policy tells an enclave's pieces apart. If not, it reads only `has_work`, and
    /// lets the same slices through however often it is asked.
    [[nodiscard]] virtual bool minds_pieces() const { return true; }

    /// For all enclaves or for none. With reservations, a node's releases share its origin.
    [[nodiscard]] virtual std::optional<Reservation> reservation(
        const std::string& /*enclave*/) const {
        return std::nullopt;
    }

    /// Instead of a reservation. `rivals` are the shares that the core's other enclaves ask for.
    [[nodiscard]] virtual std::optional<Allowance> allowance(
        const std::string& /*enclave*/, std::span<const double> /*rivals*/) const {
        return std::nullopt;
    }

    /// Set if the enclaves never run on the application's cores.
    [[nodiscard]] virtual std::optional<Partition> partition() const { return std::nullopt; }
};

using SchedulerPtr = std::shared_ptr<const Scheduler>;

}  // namespace detour
