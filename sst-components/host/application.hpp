// Applications, from the parameters of the components that run them.
#pragma once

#include "sst-components/support.hpp"

#include <variant>

#include "motifs/goal/goal.hpp"
#include "motifs/patterns/program.hpp"
#include "motifs/patterns/script.hpp"
#include "motifs/tasks/task_graph.hpp"

#define DETOUR_APPLICATION_PARAMETERS                                                            \
    {"phases", "One iteration, such as 'compute time=5ms; allreduce size=8'.", ""},              \
        {"iterations", "How often the phases run.", "1"},                                        \
        {"trace", "Instead of phases: an MPI trace, packed as detour export writes it.", ""},    \
        {"training_trace", "Instead of phases: a training job's, packed in the same way.", ""},  \
        {"series",                                                                               \
         "Instead of phases: schedules or traces in a row, as detour export lists them.", ""},   \
        {"trace_point_to_point", "Whether to replay the trace's point-to-point calls.", "true"}, \
        {"trace_collectives", "Whether to replay the trace's collectives.", "true"},             \
        {"collectives", "Their algorithms, such as 'allreduce=ring; broadcast=pipeline'.", ""}

namespace detour::sst {

/// A motif's or a trace's scripts, or a graph.
using Application = std::variant<Scripts, Goal>;

std::vector<std::int64_t> numbers_in(const std::string& path);

Program program_in(const SST::Params& params, Rank ranks, const Lowering& lowering);
Application application_in(const SST::Params& params, Rank ranks, const Lowering& lowering);

/// One for all the threads of a process.
const TaskProgram& tasks_in(const SST::Params& params);

}  // namespace detour::sst
