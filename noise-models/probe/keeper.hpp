#pragma once

#include <sched.h>

#include <array>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "noise-models/probe/probe.hpp"

namespace detour::probe {

/// Several sets side by side hold the largest machines.
using Cores = std::array<cpu_set_t, 64>;

struct Status {
    char state = 0;
    pid_t parent = 0;
};

/// Of a process or a thread, unless it has ended.
std::optional<Status> status_of(pid_t id);

/// The numbers among a folder's names, such as the processes in /proc.
std::vector<pid_t> ids_in(const std::string& folder);

/// Holds all descendants of this process on the cores that it has now. A program may bind itself to
/// any core, whatever it inherited, as Open MPI's mpirun does with its ranks. Without privileges
/// that cannot be forbidden, only undone.
class Keeper {
  public:
    /// Moves this process to the other cores, where its rounds are no detours.
    explicit Keeper(Header& header);

    /// Brings back the threads that have left, and returns how long to wait for the next round.
    Nanoseconds round();

  private:
    bool is_descendant(pid_t process, std::unordered_map<pid_t, bool>& known) const;

    /// Whether the thread was allowed elsewhere.
    [[nodiscard]] bool bring_back(pid_t thread) const;

    Header& header_;
    Cores cores_{};
    bool has_other_cores_ = false;
    Nanoseconds last_round_ = now();
    std::unordered_map<pid_t, bool> descends_;
    std::set<pid_t> brought_back_;
};

}  // namespace detour::probe
