#include "ranks/task_stall.hpp"

#include <algorithm>
#include <map>

namespace detour {
namespace {

/// A node, and a task there.
using Waiter = std::pair<std::int64_t, TaskId>;

class Stall {
  public:
    Stall(const TaskProgram& program, std::span<const Standstill> nodes)
        : program_(program), nodes_(nodes) {}

    /// Follows what each task waits for, until that leads back to one of them.
    [[nodiscard]] std::vector<Waiter> circle() const {
        const auto first = std::ranges::find(nodes_, false, &Standstill::done);
        std::vector<Waiter> path{{first - nodes_.begin(), first->oldest}};
        std::map<Waiter, std::ptrdiff_t> seen;
        while (seen.try_emplace(path.back(), std::ssize(path) - 1).second) {
            path.push_back(awaited_by(path.back()));
        }
        return {path.begin() + seen[path.back()], path.end()};
    }

    [[nodiscard]] bool outside(const Waiter& waiter) const {
        return waiter.second >= at(waiter.first).next();
    }

    [[nodiscard]] const Standstill& at(std::int64_t node) const {
        return nodes_[static_cast<std::size_t>(node)];
    }

    [[nodiscard]] std::string name(const Waiter& waiter) const {
        const auto number = static_cast<std::size_t>(spec(waiter).number);
        const std::string named = number < program_.names.size()
                                      ? "'" + program_.names[number] + "'"
                                      : "task " + std::to_string(number);
        return program_.nodes == 1 ? named : named + " on node " + std::to_string(waiter.first);
    }

  private:
    [[nodiscard]] const TaskSpec& spec(const Waiter& waiter) const {
        const std::vector<TaskSpec>& tasks = program_.tasks_of(waiter.first);
        return tasks[static_cast<std::size_t>(waiter.second) % tasks.size()];
    }

    [[nodiscard]] Waiter awaited_by(const Waiter& waiter) const {
        const auto [node, task] = waiter;
        const std::int64_t step = task / std::ssize(program_.tasks_of(node));
        for (const TaskEdge& edge : spec(waiter).inputs) {
            const std::int64_t peer = edge.route == TaskEdge::local
                                          ? node
                                          : program_.peer(program_.site(node), edge.route, -1);
            if (peer == nobody || edge.steps > step) continue;
            const TaskId input =
                ((step - edge.steps) * std::ssize(program_.tasks_of(peer))) + edge.task;
            if (!at(peer).has_ended(input)) return {peer, input};
        }
        return {node, at(node).oldest};
    }

    const TaskProgram& program_;
    std::span<const Standstill> nodes_;
};

}  // namespace

std::string explain_stall(const TaskProgram& program, std::span<const Standstill> nodes) {
    constexpr std::size_t most_named = 8;
    const Stall stall(program, nodes);
    const std::vector<Waiter> circle = stall.circle();
    // A task whose inputs have all ended can only be waiting for the window.
    for (std::size_t i = 0; i + 1 < circle.size(); ++i) {
        const auto [node, task] = circle[i];
        const Waiter oldest{node, stall.at(node).oldest};
        if (!stall.outside(circle[i]) || circle[i + 1] != oldest) continue;
        return "app.window: " + stall.name(oldest) + " waits for " + stall.name(circle[i]) +
               ", which cannot enter the window of " + std::to_string(program.window) +
               " before that has ended. Give a window of at least " +
               std::to_string(task - oldest.second + 1) + ", or list tasks after their inputs.";
    }
    std::string text = "app.graph: there is a cycle: " + stall.name(circle.front());
    for (std::size_t i = 1; i < std::min(circle.size(), most_named); ++i) {
        text += (i == 1 ? " waits for " : ", which waits for ") + stall.name(circle[i]);
    }
    if (circle.size() > most_named) text += ", and so on back to the first";
    return text + ". Remove one of these inputs, or take it from the step before.";
}

}  // namespace detour
