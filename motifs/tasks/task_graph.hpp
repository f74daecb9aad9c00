#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "motifs/patterns/duration.hpp"
#include "motifs/patterns/grids.hpp"

namespace detour {

/// From a node to the one that takes its data.
struct Route {
    /// On the grid of nodes, with or without wrapping around; or by their numbers, with it.
    enum Kind : std::uint8_t { torus, mesh, ring };

    Kind kind = torus;
    Shape offset{};
};

/// One end's view of a dependency.
struct TaskEdge {
    static constexpr std::int32_t local = -1;

    std::int32_t task = 0;  ///< The other end, by its place in its own node's step.
    std::int32_t route = local;
    std::int64_t steps = 0;  ///< How many steps later the consumer comes.
    Bytes size = 0;
};

struct TaskSpec {
    /// A fence takes no time and no core, and only joins dependencies.
    enum Kind : std::uint8_t { application, accelerator, main, fence };

    Duration duration;
    Kind kind = application;
    std::int32_t core = 0;    ///< Under static mapping.
    std::int32_t number = 0;  ///< Its line among all tasks.
    std::int32_t draws = 0;   ///< Keys its random times.
    /// A task that lies this far past all that have ended, and past the start, lacks every input.
    std::int64_t reach = 0;
    std::vector<TaskEdge> inputs;
    std::vector<TaskEdge> outputs;  ///< To tasks on its own node.
    std::vector<TaskEdge> letters;  ///< To other nodes.

    [[nodiscard]] bool sends() const { return !letters.empty(); }
};

/// A node's threads. Each has a core, in this order.
struct Threads {
    std::int32_t application = 1;
    std::int32_t utility = 0;
    std::int32_t communication = 0;
    std::int32_t main = 0;

    [[nodiscard]] std::int32_t communication_core() const { return application + utility; }
    [[nodiscard]] std::int32_t cores() const {
        return application + utility + communication + main;
    }
};

/// What keeps a node from sending at once.
struct Restraint {
    /// No task that sends takes less, so no event leads to a send any sooner.
    Picoseconds notice = 0;
    /// With so many tasks running, nothing is sent before one of them ends. Empty if no number does
    /// that.
    std::optional<std::int32_t> full;
};

/// A node, and where it lies on the grid of nodes.
struct Site {
    std::int64_t node = 0;
    Shape place{};
};

/// One step's tasks in program order, which every node repeats, and the runtime that runs them.
struct TaskProgram {
    std::int64_t nodes = 1;
    Shape shape{};
    std::int64_t steps = 1;
    Threads threads;
    std::int64_t window = 1;
    bool balanced = true;
    Picoseconds analysis = 0;  ///< Of each task, on a utility core.
    Picoseconds launch = 0;    ///< Of each task of the accelerator, on the communication core.
    std::vector<std::vector<TaskSpec>> tasks;  ///< For each node, or one list for all.
    std::vector<Restraint> restraints;         ///< For each of those lists.
    std::vector<Route> routes;
    std::vector<std::string> names;  ///< By number, for messages. May be empty.

    [[nodiscard]] const std::vector<TaskSpec>& tasks_of(std::int64_t node) const {
        return tasks[tasks.size() == 1 ? 0 : static_cast<std::size_t>(node)];
    }

    [[nodiscard]] const Restraint& restraint(std::int64_t node) const {
        return restraints[tasks.size() == 1 ? 0 : static_cast<std::size_t>(node)];
    }

    [[nodiscard]] Site site(std::int64_t node) const {
        return {node, {node % shape[0], node / shape[0] % shape[1], node / shape[0] / shape[1]}};
    }

    /// The node along a route (+1) or against it (-1), or `nobody` past a mesh's edge.
    [[nodiscard]] std::int64_t peer(const Site& site, const Route& route, int way) const {
        const auto& [kind, offset] = route;
        if (kind == Route::ring) return lap(site.node + (way * offset[0]), nodes).phase;
        std::int64_t found = 0;
        std::int64_t stride = 1;
        for (std::size_t axis = 0; axis < 3; ++axis) {
            const Rank side = shape[axis];
            const Rank place = site.place[axis] + (way * offset[axis]);
            const bool inside = place >= 0 && place < side;
            if (!inside && kind == Route::mesh) return nobody;
            found += stride * (inside ? place : lap(place, side).phase);
            stride *= side;
        }
        return found;
    }
    [[nodiscard]] std::int64_t peer(const Site& site, std::int32_t route, int way) const {
        return peer(site, routes[static_cast<std::size_t>(route)], way);
    }

    /// The memory that a run takes.
    [[nodiscard]] double bytes() const;
};

/// From the text in which both engines get it: a line "runtime", then lines "task" and "edge".
/// docs/reference/formats.md lists their arguments.
TaskProgram parse_task_program(std::string_view text, std::int64_t nodes);

}  // namespace detour
