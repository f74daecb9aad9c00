#include "sst-components/host/application.hpp"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "motifs/mpi/replay.hpp"
#include "motifs/patterns/program_script.hpp"
#include "motifs/series/series.hpp"
#include "motifs/training/recorded_steps.hpp"

namespace detour::sst {
namespace {

/// What errors call the files or the tasks that a packed file was made of, if that is known.
std::vector<std::string> names_beside(const std::string& path) {
    if (!std::filesystem::exists(path + ".names")) return {};
    return nlohmann::json::parse(contents_of(path + ".names")).get<std::vector<std::string>>();
}

Scripts replay_of(const SST::Params& params, Rank ranks, const Lowering& lowering) {
    const std::string path = required(params, "trace");
    return replay(MpiTrace::unpack(numbers_in(path), names_beside(path)), ranks,
                  {params.find<bool>("trace_point_to_point", true),
                   params.find<bool>("trace_collectives", true),
                   algorithms_in(params.find<std::string>("collectives", "")), lowering});
}

Goal goal_in(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), path + ": it cannot be read. Check the name and the permissions.");
    const ByteSource source = [&](std::span<char> room) {
        return static_cast<std::size_t>(file.read(room.data(), std::ssize(room)).gcount());
    };
    return read_goal(source, path);
}

Goal goal_for(const SST::Params& params, Rank ranks) {
    Goal goal = goal_in(required(params, "goal"));
    require(goal.ranks() == ranks && goal.cpus == 1, goal.name + ": it needs " +
                                                         std::to_string(goal.ranks()) +
                                                         " ranks of one cpu each. Change the job.");
    return goal;
}

/// The file holds each part's parameters, and the order in which the parts run.
Application series_in(const std::string& path, Rank ranks, const Lowering& lowering) {
    const auto series = nlohmann::json::parse(contents_of(path));
    std::vector<Scripts> traces;
    Schedules schedules;
    for (const auto& part : series.at("parts")) {
        SST::Params params;
        for (const auto& [key, value] : part.items()) {
            std::string text = value.is_string() ? value.get<std::string>() : value.dump();
            if (key == "trace" || key == "goal")
                text = std::filesystem::path(path).parent_path() / text;
            params.insert(key, text);
        }
        if (part.contains("trace")) {
            traces.push_back(replay_of(params, ranks, lowering));
        } else {
            schedules.push_back(std::make_shared<const Goal>(goal_for(params, ranks)));
        }
    }
    const auto order = series.at("order").get<std::vector<std::size_t>>();
    require(traces.empty() != schedules.empty() && !order.empty() &&
                std::ranges::max(order) < traces.size() + schedules.size(),
            path + ": the series is damaged. Export the study again.");
    const auto in_order = [&]<class Part>(const std::vector<Part>& parts) -> Application {
        std::vector<Part> row;
        row.reserve(order.size());
        for (const std::size_t place : order) row.push_back(parts[place]);
        return in_series(row);
    };
    return traces.empty() ? in_order(schedules) : in_order(traces);
}

}  // namespace

std::vector<std::int64_t> numbers_in(const std::string& path) {
    const std::string bytes = contents_of(path);
    std::vector<std::int64_t> packed((bytes.size() / sizeof(std::int64_t)) + 1);
    std::memcpy(packed.data(), bytes.data(), bytes.size());
    return packed;
}

Program program_in(const SST::Params& params, Rank ranks, const Lowering& lowering) {
    return parse_program(ranks, integer_in(params, "iterations", 1),
                         split(required(params, "phases"), ';'), lowering);
}

Application application_in(const SST::Params& params, Rank ranks, const Lowering& lowering) {
    if (params.contains("series")) return series_in(required(params, "series"), ranks, lowering);
    if (params.contains("trace")) return replay_of(params, ranks, lowering);
    if (params.contains("training_trace")) {
        const std::string path = required(params, "training_trace");
        const std::vector<std::string> names = names_beside(path);
        return replay_training(numbers_in(path), ranks, names.empty() ? "the trace" : names[0]);
    }
    if (params.contains("goal")) return goal_for(params, ranks);
    return scripts_of(program_in(params, ranks, lowering), params.find<std::uint64_t>("seed", 0));
}

const TaskProgram& tasks_in(const SST::Params& params) {
    const bool in_file = params.contains("tasks_file");
    require(in_file != params.contains("tasks"), "it needs either tasks or tasks_file. Give one.");
    const std::string given = required(params, in_file ? "tasks_file" : "tasks");
    const std::int64_t nodes = integer_in(params, "nodes");
    return once_for(std::to_string(nodes) + (in_file ? " file " : " text ") + given, [&] {
        const std::string text = in_file ? contents_of(given) : given;
        require(text.find('\0') == std::string::npos,
                given + ": it is not UTF-8 text. Save it so.");
        TaskProgram program = parse_task_program(without_mark(text), nodes);
        if (in_file) program.names = names_beside(given);
        return program;
    });
}

}  // namespace detour::sst
