#include <nanobind/stl/variant.h>

#include <fstream>

#include "engine/binding/binding.hpp"
#include "engine/events/engines.hpp"
#include "engine/lockstep/lockstep.hpp"
#include "engine/tables.hpp"
#include "motifs/mpi/replay.hpp"
#include "motifs/patterns/program_script.hpp"
#include "motifs/series/series.hpp"
#include "motifs/training/recorded_steps.hpp"

namespace detour::binding {
namespace {

/// Rows of round, sender, receiver, size and whether that reduces, in each sender's order.
nb::object messages(const Program& program, std::size_t phase) {
    std::vector<std::int64_t> rows;
    const auto* found = std::get_if<Communication>(&program.phases.at(phase));
    for (std::int64_t k = 0; found != nullptr && k < found->pattern.rounds; ++k) {
        for (const Exchange& exchange : found->pattern.round(k)) {
            for (Rank rank = exchange.senders.begin; rank < exchange.senders.end; ++rank) {
                const Rank target = exchange.target(rank);
                if (target != nobody)
                    rows.insert(rows.end(),
                                {k, rank, target, exchange.size, exchange.traffic.reduces ? 1 : 0});
            }
        }
    }
    return to_array(std::move(rows), 5);
}

Picoseconds compute_time(const Program& program, std::uint64_t seed, std::size_t phase, Rank rank,
                         std::int64_t iteration) {
    const auto& compute = std::get<Compute>(program.phases.at(phase));
    const RandomKey key = phase_key(compute_key(seed), compute.draws.value_or(phase));
    return compute.share.of(compute.duration.draw(key.child(rank), iteration));
}

/// The finish times, stolen times, iterations' ends, the timeline's rows and enclaves' figures.
nb::tuple outcome_of(const nb::object& report, const std::function<Outcome(Progress&)>& simulate) {
    Outcome outcome;
    watch(report, [&](Progress& progress) { outcome = simulate(progress); });
    return nb::make_tuple(to_array(std::move(outcome.finish_times)),
                          to_array(std::move(outcome.stolen)),
                          to_array(std::move(outcome.iteration_ends)),
                          to_array(table_of(outcome.timeline), 8), rows_of(outcome.enclaves));
}

/// In the place of a number of workers: so many shards, however small the machine. For tests.
struct ForcedShards {
    int count;
    std::size_t most_words = Post::any_amount;
};

using Workers = std::variant<int, ForcedShards>;

Outcome run_job(const Job& job, const Setting& setting, Workers workers, Progress& progress) {
    if (const auto* forced = std::get_if<ForcedShards>(&workers))
        return run_on_threads(job, setting, cut_of(job, *setting.model, forced->count),
                              forced->most_words, progress);
    require(std::get<int>(workers) > 0, "workers: it is too small. Give 1 or more.");
    return run_on_threads(job, setting, std::get<int>(workers), progress);
}

/// The outcome, and then the number of tasks, each node's work, and the rows of the timeline.
nb::tuple tasks_outcome(const Setting& setting, const TaskProgram& program, Workers workers,
                        const nb::callable& report) {
    std::vector<TaskTally> tallies;
    const nb::tuple outcome = outcome_of(report, [&](Progress& progress) {
        Outcome whole = run_job(job_of(program, setting.network), setting, workers, progress);
        tallies = std::move(whole.tallies);
        return whole;
    });
    TaskTables tables = tables_of(tallies);
    return nb::make_tuple(outcome, tables.count,
                          to_array(std::move(tables.work), tallies.front().work.size()),
                          to_array(std::move(tables.timeline), 6));
}

/// `read` is that of a Python file. Any thread may call it.
ByteSource source_of(const nb::callable& read) {
    return [&read](std::span<char> room) {
        const nb::gil_scoped_acquire held;
        const auto bytes = nb::cast<nb::bytes>(read(room.size()));
        return std::string_view(bytes.c_str(), bytes.size()).copy(room.data(), room.size());
    };
}

template <class Application>
bool write_goal_file(const Application& application, const std::string& path) {
    std::ofstream out(path);
    watch(nb::none(), [&](Progress&) { write_goal(application, out); });
    return out.flush().good();
}

void bind_inputs(nb::module_& module) {
    nb::class_<Program>(module, "Program")
        .def("typical_compute", &typical_compute)
        .def("compute_time", &compute_time)
        .def("messages", &messages)
        .def("scripts", &scripts_of);
    module.def(
        "parse_program", [](Rank ranks, std::int64_t iterations,
                            const std::vector<std::string>& lines, const Lowering& lowering) {
            const auto parse = [&] { return parse_program(ranks, iterations, lines, lowering); };
            // Counting crowds takes as long as an iteration.
            return lowering.knows_nodes ? interruptibly(parse) : parse();
        });

    nb::class_<Scripts>(module, "Scripts")
        .def("write_goal", &write_goal_file<Scripts>)
        // The same, but never compiled: the tests' reference.
        .def("call_by_call",
             [](Scripts scripts) {
                 scripts.traces.clear();
                 return scripts;
             })
        // The same, but it fails unless it is compiled.
        .def("compiled_only", [](Scripts scripts) {
            scripts.of = [](Rank /*rank*/) -> Script { throw Error("it was not compiled."); };
            return scripts;
        });
    module.def(
        "replay", [](const Numbers& packed, std::vector<std::string> files, Rank ranks,
                     bool point_to_point, bool collectives,
                     std::map<std::string, std::string> algorithms, const Lowering& lowering) {
            return replay(MpiTrace::unpack({packed.data(), packed.size()}, std::move(files)), ranks,
                          {point_to_point, collectives, std::move(algorithms), lowering});
        });

    module.def("replay_training", [](const Numbers& packed, Rank ranks, const std::string& name) {
        return replay_training({packed.data(), packed.size()}, ranks, name);
    });

    nb::class_<TaskProgram>(module, "TaskProgram").def_prop_ro("bytes", &TaskProgram::bytes);
    module.def("parse_task_program",
               [](std::string_view text, std::int64_t nodes, std::vector<std::string> names) {
                   TaskProgram program = parse_task_program(text, nodes);
                   program.names = std::move(names);
                   return program;
               });

    nb::class_<Goal>(module, "Goal")
        .def_prop_ro("ranks", &Goal::ranks)
        .def_ro("cpus", &Goal::cpus)
        .def_ro("ops", &Goal::ops)
        .def("write_goal", &write_goal_file<Goal>);
    module.def("read_goal", [](const nb::callable& read, const std::string& name, int workers) {
        return interruptibly([&] { return read_goal(source_of(read), name, workers); });
    });
    module.def("read_binary_goal", [](const nb::callable& read, const std::string& name) {
        return interruptibly([&] { return read_binary_goal(source_of(read), name); });
    });

    module.def("scripts_in_series",
               [](const std::vector<Scripts>& parts) { return in_series(parts); });
    module.def("goals_in_series", [](const Schedules& parts) {
        return interruptibly([&] { return in_series(parts); });
    });
    module.def("goals_in_series_for_text", [](const Schedules& parts) {
        return interruptibly([&] { return in_series_for_text(parts); });
    });
}

}  // namespace

void bind_programs(nb::module_& module) {
    bind_inputs(module);
    nb::class_<Lags>(module, "Lags").def(nb::init<Rank, Rank>()).def("rows", [](const Lags& lags) {
        return to_array(table_of(lags), 2);
    });
    module.def("why_whole", [](const Scripts& scripts) { return job_of(scripts).whole; });
    module.def("why_whole", [](const TaskProgram& program, const Network& network) {
        return job_of(program, network).whole;
    });
    nb::class_<ForcedShards>(module, "ForcedShards")
        .def(nb::init<int>())
        .def(nb::init<int, std::size_t>());
    nb::class_<Setting>(module, "Setting")
        .def(nb::init<Network, const NodeModel*, std::vector<Rank>>(), nb::keep_alive<1, 3>())
        .def(
            "write_to",
            [](Setting& setting, FileSystem* file_system, Picoseconds latency) {
                setting.file_system = file_system;
                setting.file_system_latency = latency;
            },
            nb::keep_alive<1, 2>())
        .def(
            "keep", [](Setting& setting, Lags* lags) { setting.lags = lags; },
            nb::keep_alive<1, 2>())
        .def("bytes_for", &lockstep_bytes)
        .def("run_program",
             [](const Setting& setting, const Program& program, Workers workers,
                const nb::callable& report) {
                 return outcome_of(report, [&](Progress& progress) {
                     return run_job(job_of(program, setting), setting, workers, progress);
                 });
             })
        .def("run_scripts",
             [](const Setting& setting, const Scripts& scripts, Workers workers,
                const nb::callable& report) {
                 return outcome_of(report, [&](Progress& progress) {
                     return run_job(job_of(scripts), setting, workers, progress);
                 });
             })
        .def("run_tasks", &tasks_outcome)
        .def("run_goal", [](const Setting& setting, const Goal& goal, const nb::callable& report) {
            return outcome_of(
                report, [&](Progress& progress) { return run_goal(goal, setting, progress); });
        });
}

}  // namespace detour::binding
