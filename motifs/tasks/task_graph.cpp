#include "motifs/tasks/task_graph.hpp"

#include <algorithm>
#include <map>

#include "core/progress.hpp"

namespace detour {
namespace {

std::int32_t small(Arguments& arguments, const std::string& key, std::int64_t fallback,
                   std::int64_t limit = 1 << 30) {
    const std::int64_t value = arguments.integer(key, fallback);
    require(value >= 0 && value < limit, arguments.name() + ": its " + key +
                                             " is out of range. Give one from 0 to " +
                                             std::to_string(limit - 1) + ".");
    return static_cast<std::int32_t>(value);
}

template <class Kind, std::size_t count>
Kind one_of(Arguments& arguments, const std::string& key,
            const std::array<std::string_view, count>& names) {
    const std::string name = arguments.text(key, std::string(names[0]));
    const auto found = std::ranges::find(names, name);
    require(found != names.end(), key + ": there is no " + excerpt(name) + ". Use such as " +
                                      std::string(names[0]) + ".");
    return static_cast<Kind>(found - names.begin());
}

Restraint restraint_of(const std::vector<TaskSpec>& tasks, const Threads& threads) {
    // Letters would pile up at a node that sends nothing, if it could be left behind for good. And
    // any time of a run has room for an hour more.
    Picoseconds notice = std::ranges::any_of(tasks, &TaskSpec::sends) ? hour : 0;
    for (const TaskSpec& task : tasks) {
        if (!task.sends()) continue;
        if (task.kind == TaskSpec::fence) return {};
        notice = std::min(notice, task.duration.fixed() ? task.duration.draw({}, 0) : 0);
    }
    const auto lanes = [&](TaskSpec::Kind kind, std::int32_t count) {
        return std::ranges::find(tasks, kind, &TaskSpec::kind) == tasks.end() ? 0 : count;
    };
    const std::int32_t full = lanes(TaskSpec::application, threads.application) +
                              lanes(TaskSpec::accelerator, 1) + lanes(TaskSpec::main, 1);
    return full == 0 ? Restraint() : Restraint{notice, full};
}

void find_reaches(std::vector<TaskSpec>& tasks, const std::vector<Route>& routes) {
    for (std::int64_t index = 0; TaskSpec& task : tasks) {
        for (const TaskEdge& edge : task.inputs) {
            const bool local = edge.route == TaskEdge::local;
            // An input from past a mesh's edge is there from the start.
            const bool may_be_void =
                !local && routes[static_cast<std::size_t>(edge.route)].kind == Route::mesh;
            const std::int64_t back =
                (edge.steps * std::ssize(tasks)) + (local ? index - edge.task : 0);
            task.reach = std::max(task.reach, may_be_void ? never : back);
        }
        ++index;
    }
}

class Parser {
  public:
    explicit Parser(std::int64_t nodes) { program_.nodes = nodes; }

    void take(Arguments& line) {
        if (line.name() == "runtime" && program_.tasks.empty()) {
            read_runtime(line);
        } else if (line.name() == "task" && !program_.tasks.empty()) {
            read_task(line);
        } else if (line.name() == "edge") {
            read_edge(line);
        } else {
            require(line.name().empty(), excerpt(line.name()) +
                                             " does not belong here. Give one line runtime, and "
                                             "then lines task and edge.");
        }
        line.require_all_read();
    }

    TaskProgram finish() {
        require(!places_.empty(), "there are no tasks. Give at least one.");
        require(Wide{program_.steps} * std::ssize(places_) < never / 4,
                "there are too many tasks in all. Give fewer steps.");
        for (std::vector<TaskSpec>& tasks : program_.tasks) {
            find_reaches(tasks, program_.routes);
            program_.restraints.push_back(restraint_of(tasks, program_.threads));
        }
        return std::move(program_);
    }

  private:
    struct Place {
        std::size_t node;
        std::int32_t index;
    };

    void read_runtime(Arguments& line) {
        // The runtime's events have room for no more.
        constexpr std::int64_t most_cores = 1 << 16;
        program_.threads = {small(line, "application", 1, most_cores + 1),
                            small(line, "utility", 0, most_cores),
                            small(line, "communication", 0, 2), small(line, "main", 0, 2)};
        require(program_.threads.cores() <= most_cores,
                "runtime: it has over 65,536 threads. Give fewer.");
        program_.shape =
            grid_of(program_.nodes, line.integer("dimensions", 3), line.integers("shape"));
        program_.steps = line.integer("steps", 1);
        program_.window = small(line, "window", 1024);
        program_.balanced = line.integer("balanced", 1) != 0;
        program_.analysis = line.time("analysis", 0);
        program_.launch = line.time("launch", 0);
        require(program_.threads.application >= 1 && program_.steps >= 1 && program_.window >= 1 &&
                    (program_.analysis == 0 || program_.threads.utility >= 1),
                "runtime: it has no application core, steps or window, or no core for its "
                "analysis. Give 1 or more.");
        const bool alike = line.integer("alike", 1) != 0;
        program_.tasks.resize(alike ? 1 : static_cast<std::size_t>(program_.nodes));
    }

    void read_task(Arguments& line) {
        constexpr std::array<std::string_view, 4> kinds{"application", "accelerator", "main",
                                                        "fence"};
        const auto node =
            static_cast<std::size_t>(small(line, "node", 0, std::ssize(program_.tasks)));
        std::vector<TaskSpec>& tasks = program_.tasks[node];
        const auto number = static_cast<std::int32_t>(places_.size());
        places_.push_back({node, static_cast<std::int32_t>(tasks.size())});
        tasks.push_back({.duration = Duration(line),
                         .kind = one_of<TaskSpec::Kind>(line, "on", kinds),
                         .core = small(line, "core", 0, program_.threads.application),
                         .number = number,
                         .draws = small(line, "draws", number),
                         .inputs = {},
                         .outputs = {},
                         .letters = {}});
        require(tasks.back().kind != TaskSpec::main || program_.threads.main == 1,
                "a task is the main thread's, but there is none. Give the runtime main=1.");
    }

    std::int32_t route_of(Arguments& line, const Place& from, const Place& to) {
        constexpr std::array<std::string_view, 3> kinds{"torus", "mesh", "ring"};
        Route route{.kind = one_of<Route::Kind>(line, "route", kinds)};
        const std::vector<std::int64_t> offset = line.integers("offset");
        require(offset.size() <= 3 && (offset.empty() || program_.tasks.size() == 1),
                "edge: an offset has up to three parts, and needs nodes that are alike.");
        constexpr std::int64_t farthest = std::int64_t{1} << 40;
        require(std::ranges::all_of(offset, [](auto n) { return n >= -farthest && n <= farthest; }),
                "edge: its offset is out of range. Give one within 2^40 nodes.");
        std::ranges::copy(offset, route.offset.begin());
        if (from.node != to.node) {
            route = {Route::ring,
                     {static_cast<Rank>(to.node) - static_cast<Rank>(from.node), 0, 0}};
        }
        // A route that leads one node back to itself does so for all.
        if (program_.peer(Site(), route, 1) == 0) return TaskEdge::local;
        const auto [entry, is_new] = numbers_.try_emplace(
            {route.kind, route.offset}, static_cast<std::int32_t>(program_.routes.size()));
        if (is_new) program_.routes.push_back(route);
        return entry->second;
    }

    void read_edge(Arguments& line) {
        const Place from =
            places_[static_cast<std::size_t>(small(line, "from", -1, std::ssize(places_)))];
        const Place to =
            places_[static_cast<std::size_t>(small(line, "to", -1, std::ssize(places_)))];
        TaskEdge edge{.task = to.index,
                      .route = route_of(line, from, to),
                      .steps = small(line, "steps", 0),
                      .size = line.integer("size", 0)};
        require(edge.size >= 0, "edge: its size is negative. Give 0 or more bytes.");
        TaskSpec& source = program_.tasks[from.node][static_cast<std::size_t>(from.index)];
        (edge.route == TaskEdge::local ? source.outputs : source.letters).push_back(edge);
        edge.task = from.index;
        program_.tasks[to.node][static_cast<std::size_t>(to.index)].inputs.push_back(edge);
    }

    TaskProgram program_;
    std::vector<Place> places_;
    std::map<std::pair<Route::Kind, Shape>, std::int32_t> numbers_;
};

}  // namespace

double TaskProgram::bytes() const {
    constexpr double bytes_a_slot = 48;
    const double bytes_a_core = balanced ? 200 : 350;  // Otherwise each has a pool of its own.
    double slots = 0;
    for (const std::vector<TaskSpec>& step : tasks) {
        slots += static_cast<double>(std::min(window, steps * std::ssize(step)));
    }
    const double a_node = (bytes_a_slot * slots / static_cast<double>(tasks.size())) +
                          (bytes_a_core * threads.cores()) + 1024;
    return (a_node * static_cast<double>(nodes)) + (16 * static_cast<double>(steps));
}

TaskProgram parse_task_program(std::string_view text, std::int64_t nodes) {
    Parser parser(nodes);
    while (!text.empty()) {
        stop_if_asked();
        Arguments line(next_part(text, ";\r\n"));
        parser.take(line);
    }
    return parser.finish();
}

}  // namespace detour
