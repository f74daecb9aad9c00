#include "sst-components/host/host.hpp"

#include <sst/core/component.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "motifs/mpi/replay.hpp"
#include "motifs/series/series.hpp"
#include "motifs/training/recorded_steps.hpp"

namespace detour::sst {
namespace {

/// A motif's or a trace's scripts, or a graph.
using Application = std::variant<Scripts, Goal>;

std::vector<std::int64_t> numbers_in(const std::string& path) {
    const std::string bytes = contents_of(path);
    std::vector<std::int64_t> packed((bytes.size() / sizeof(std::int64_t)) + 1);
    std::memcpy(packed.data(), bytes.data(), bytes.size());
    return packed;
}

Scripts replay_of(const SST::Params& params, Rank ranks, const Lowering& lowering) {
    return replay(MpiTrace::unpack(numbers_in(required(params, "trace")), {}), ranks,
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

Application load_application(const SST::Params& params, Rank ranks, const Lowering& lowering) {
    if (params.contains("series")) return series_in(required(params, "series"), ranks, lowering);
    if (params.contains("trace")) return replay_of(params, ranks, lowering);
    if (params.contains("training_trace"))
        return replay_training(numbers_in(required(params, "training_trace")), ranks, "the trace");
    if (params.contains("goal")) return goal_for(params, ranks);
    return scripts_of(parse_program(ranks, integer_in(params, "iterations", 1),
                                    split(required(params, "phases"), ';'), lowering),
                      params.find<std::uint64_t>("seed", 0));
}

const Application& shared_application(const SST::Params& params, const Blueprint& blueprint) {
    const Rank ranks = blueprint.application.size();
    std::string identity = std::to_string(ranks);
    for (const char* key : {"phases", "iterations", "seed", "goal", "series", "trace",
                            "training_trace", "trace_point_to_point", "trace_collectives",
                            "collectives", "library", "node_aware", "ranks_per_node"}) {
        identity += "\n" + params.find<std::string>(key, "");
    }
    return once_for(identity, [&] {
        return load_application(params, ranks, blueprint.lowering(blueprint.application));
    });
}

}  // namespace

class RankComponent : public SST::Component {
  public:
    SST_ELI_REGISTER_COMPONENT(
        RankComponent, "detour", "rank", DETOUR_ELI_VERSION,
        "One rank of a motif of detour's, a GOAL schedule or an MPI trace, on a core "
        "with noise and enclaves. On a staging node it runs the enclave alone.",
        COMPONENT_CATEGORY_PROCESSOR)
    SST_ELI_DOCUMENT_PARAMS(
        DETOUR_HOST_PARAMETERS,
        {"overhead", "CPU time to send or to receive a message, with a unit.", "1us"},
        {"phases", "One iteration, such as 'compute time=5ms; allreduce size=8'.", ""},
        {"iterations", "How often the phases run.", "1"},
        {"goal", "Instead of phases: a file of GOAL text.", ""},
        {"trace", "Instead of phases: an MPI trace, packed as detour export writes it.", ""},
        {"training_trace", "Instead of phases: a training job's, packed in the same way.", ""},
        {"series", "Instead of phases: schedules or traces in a row, as detour export lists them.",
         ""},
        {"trace_point_to_point", "Whether to replay the trace's point-to-point calls.", "true"},
        {"trace_collectives", "Whether to replay the trace's collectives.", "true"},
        {"collectives", "Their algorithms, such as 'allreduce=ring; broadcast=pipeline'.", ""})
    SST_ELI_DOCUMENT_PORTS({"nic", "To a port of the node's detour.nic.", {}},
                           {"storage", "For the phase output: to a detour.file_system.", {}})
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS(DETOUR_STATION_SLOTS)
    SST_ELI_DOCUMENT_STATISTICS(DETOUR_STATION_STATISTICS)

    RankComponent(SST::ComponentId_t id, SST::Params& params) : Component(id) {
        guarded(getName(), [&] {
            host_ = loadComponentExtension<Host>(params);
            require(host_->processor().connected(),
                    "its port nic is open. Link it to a detour.nic.");
            if (!host_->runs_application()) return;
            application_ = &shared_application(params, host_->blueprint());
        });
    }

    void setup() override {
        host_->setup();
        if (!host_->runs_application()) return;
        task_ = run();
        task_.start();
    }

    void finish() override { host_->finish(); }

  private:
    Task run() {
        host_->note("the wait for a message");
        if (const auto* goal = std::get_if<Goal>(application_)) {
            Task graph = host_->application().run(*goal, [this](const GoalOp& recv) {
                host_->note(recv.peer == any ? "a recv from any rank" : "a recv", recv.peer);
            });
            co_await graph;
        } else {
            Actor& actor = host_->application();
            actor.load(std::get<Scripts>(*application_).of(host_->processor().rank()));
            while (true) {
                co_await actor.iterate();
                if (actor.ended()) break;
                co_await host_->hand_over();
                host_->mark("iteration");
                host_->note("the wait for a message");
            }
        }
        host_->finish_application();
    }

    Host* host_ = nullptr;
    const Application* application_ = nullptr;
    Task task_;
};

}  // namespace detour::sst
