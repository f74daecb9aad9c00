#include "motifs/patterns/program.hpp"

#include <map>
#include <utility>

#include "motifs/patterns/crowds.hpp"
#include "motifs/training/training.hpp"

namespace detour {
namespace {

Grouping grouping_from(Arguments& arguments, Rank ranks) {
    Grouping groups{.size = arguments.integer("group_size", ranks),
                    .stride = arguments.integer("stride", 1)};
    const Wide block = Wide{groups.size} * groups.stride;
    require(
        groups.size >= 1 && groups.stride >= 1 && block <= ranks,
        "groups: size times stride exceeds the " + std::to_string(ranks) + " ranks. Lower them.");
    const Rank most = saturate(ranks / block * groups.stride);
    groups.count = arguments.integer("groups", ranks % block == 0 ? most : 0);
    require(groups.count >= 1 && groups.count <= most,
            "groups: they do not fit the " + std::to_string(ranks) +
                " ranks. Make size times stride divide that, or give a count of at most " +
                std::to_string(most) + ".");
    return groups;
}

Pattern collective_from(Arguments& arguments, Rank ranks, const Lowering& lowering) {
    const std::vector<std::string> algorithms = algorithms_of(arguments.name());
    const Grouping groups = grouping_from(arguments, ranks);
    const Rank root = arguments.integer("root", 0);
    require(root >= 0 && root < groups.size,
            "root: there is no such rank. Give one below " + std::to_string(groups.size) + ".");
    const std::string usual = lowering.chooses || algorithms.empty() ? "auto" : algorithms[0];
    const Collective call{.operation = arguments.name(),
                          .algorithm = arguments.text("algorithm", usual),
                          .size = arguments.integer("size", 0),
                          .radix = arguments.integer("radix", Collective().radix),
                          .segment = arguments.integer("segment", Collective().segment),
                          .library = lowering.library,
                          .per_node = groups.per_node(lowering.ranks_per_node),
                          .pairs_neighbours = lowering.knows_nodes};
    return in_groups(lower(call, groups.size), groups, Rooting::of(call, groups.size, root), ranks);
}

Pattern halo_from(Arguments& arguments, Rank ranks) {
    return exchange_halos(
        {.shape = grid_of(ranks, arguments.integer("dimensions", 3), arguments.integers("shape")),
         .sizes = {arguments.integer("size", 0), arguments.integer("edge_size", 0),
                   arguments.integer("corner_size", 0)},
         .periodic = arguments.integer("periodic", 1) != 0,
         .corners = arguments.integer("corners", 0) != 0,
         .staged = arguments.integer("staged", 0) != 0});
}

Parallel parallel_from(Arguments& arguments) {
    const std::string schedule = arguments.text("schedule", "static");
    const Parallel how{.regions = arguments.integer("regions", 1),
                       .dynamic = schedule == "dynamic",
                       .divided = arguments.integer("divided", 0) != 0,
                       .memory = arguments.real("memory", 0)};
    require(how.dynamic || schedule == "static",
            "schedule: there is no " + excerpt(schedule) + ". Give static or dynamic.");
    require(
        how.regions >= 1 && how.regions <= 100'000 && how.memory >= 0,
        "compute: its regions are not from 1 to 100,000, or its memory is negative. Correct that.");
    return how;
}

Phase phase_from(Arguments& arguments, Rank ranks, const Lowering& lowering) {
    if (arguments.name() == "compute")
        return Compute{Duration(arguments), parallel_from(arguments)};
    if (arguments.name() == "overlap") return Compute{Duration(arguments), {}};
    if (arguments.name() == "halo") return Communication{halo_from(arguments, ranks), false, {}};
    if (arguments.name() == "output") {
        const Output output{arguments.integer("size", 0), arguments.integer("every", 1),
                            arguments.integer("asynchronous", 0) != 0};
        require(output.size >= 0 && output.every >= 1,
                "output: its size is negative, or every is below 1. Raise it.");
        return output;
    }
    if (arguments.name() != "wavefront")
        return Communication{collective_from(arguments, ranks, lowering), true, {}};
    // The key "shape" is that of a Pareto law.
    return Wavefront{grid_of(ranks, 2, arguments.integers("grid")), Duration(arguments),
                     arguments.integer("size", 0), arguments.integer("blocks", 1),
                     arguments.integer("octants", 8)};
}

Phase parse_phase(const std::string& line, Rank ranks, const Lowering& lowering) {
    Arguments arguments(line);
    Phase phase = phase_from(arguments, ranks, lowering);
    arguments.require_all_read();
    if (!lowering.knows_nodes) return phase;
    if (auto* messages = std::get_if<Communication>(&phase))
        messages->pattern = with_crowds(messages->pattern, lowering.ranks_per_node);
    if (auto* wave = std::get_if<Wavefront>(&phase))
        wave->crowd = crowd_of(wave->downstream(), lowering.ranks_per_node);
    return phase;
}

}  // namespace

Program parse_program(Rank ranks, std::int64_t iterations, const std::vector<std::string>& lines,
                      const Lowering& lowering) {
    require(ranks >= 1 && iterations >= 1,
            "a program has no ranks or no iterations. Give 1 or more.");
    if (!lines.empty() && Arguments(lines.front()).name() == "training")
        return {ranks, iterations, training_phases(ranks, lines, lowering)};
    Program program{.ranks = ranks, .iterations = iterations, .phases = {}};
    bool overlaps = false;
    std::map<std::string_view, Phase> parsed;
    for (const std::string& line : lines) {
        if (!parsed.contains(line)) parsed.emplace(line, parse_phase(line, ranks, lowering));
        Phase phase = parsed.at(line);
        auto* communication = std::get_if<Communication>(&phase);
        // Without rounds to overlap with, the computation stays a phase of its own.
        if (overlaps && communication != nullptr && communication->pattern.rounds > 0) {
            communication->overlapped = std::get<Compute>(program.phases.back()).duration;
            program.phases.pop_back();
        }
        overlaps = Arguments(line).name() == "overlap";
        program.phases.push_back(std::move(phase));
    }
    return program;
}

double typical_compute(const Program& program, std::int64_t threads) {
    double sum = 0;
    for (const Phase& phase : program.phases) {
        if (const auto* compute = std::get_if<Compute>(&phase)) {
            const double part =
                static_cast<double>(compute->only.within({0, program.ranks}).count()) /
                static_cast<double>(program.ranks) / static_cast<double>(compute->share.rounds);
            sum += part * compute->duration.typical() /
                   static_cast<double>(compute->how.divided ? threads : 1);
        } else if (const auto* wave = std::get_if<Wavefront>(&phase)) {
            sum += wave->compute.typical() * static_cast<double>(wave->blocks) *
                   static_cast<double>(wave->octants);
        } else if (const auto* messages = std::get_if<Communication>(&phase)) {
            if (messages->overlapped) sum += messages->overlapped->typical();
        }
    }
    return sum;
}

}  // namespace detour
