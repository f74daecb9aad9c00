// The cost of the node model's one question, and of the engine's rounds.

#include <benchmark/benchmark.h>

#include "engine/lockstep/lockstep.hpp"
#include "node/cores.hpp"
#include "noise-models/kind.hpp"
#include "schedulers/kind.hpp"

namespace detour {
namespace {

constexpr Picoseconds us = 1'000'000;
constexpr Picoseconds ms = 1000 * us;

/// 50,000 detours that take about 0.7% of the core, like a measured trace.
SourcePtr synthetic_trace() {
    const RandomKey key(0, Purpose::noise);
    std::vector<Detour> detours;
    Picoseconds time = 0;
    for (std::int64_t i = 0; i < 50'000; ++i) {
        detours.push_back({.start = time, .duration = key.below(2 * i, 26 * us)});
        time += detours.back().duration + round_time(key.exponential((2 * i) + 1) * 1900 * us);
    }
    return std::make_shared<Cycle>(detours, time);
}

SourcePtr poisson(const char* mean_period, const char* duration) {
    return make_source("poisson", {{"mean_period", mean_period}, {"duration", duration}});
}

NodeSpec with_noise(const SourcePtr& source) {
    NodeSpec spec;
    if (source) spec.noise.push_back({source, std::nullopt});
    return spec;
}

NodeSpec with_edf(NodeSpec spec, const SourcePtr& work) {
    spec.enclaves.push_back({"analytics", work, {}});
    spec.scheduler = make_scheduler("edf", {{"period", "10ms"}, {"utilization", "3%"}});
    return spec;
}

/// Work of the argument's length in microseconds, on one core.
void finish(benchmark::State& state, const NodeSpec& spec) {
    const NodeModel model(spec);
    Cores cores(model, 0, 1);
    Picoseconds now = never;
    while (state.KeepRunning()) {
        if (now > day) {
            cores.start(0);
            now = 0;
        }
        now = cores.finish(0, now, state.range(0) * us);
    }
}

/// Dissemination on the argument's number of ranks. Items are messages.
void dissemination(benchmark::State& state, const NodeSpec& spec) {
    const NodeModel model(spec);
    const Program program =
        parse_program(state.range(0), 10, {"compute time=1ms", "allreduce size=8"}, {});
    Network network;
    network.between = {{.L = 2'500'000, .o = 1'500'000, .g = us, .G = 100}};
    const Setting setting{network, &model, {}};
    Progress progress;
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(run_on_threads(job_of(program, setting), setting, 1, progress));
    }
    const std::int64_t rounds = std::get<Communication>(program.phases[1]).pattern.rounds;
    state.SetItemsProcessed(state.iterations() * program.iterations * program.ranks * rounds);
}

void lengths(benchmark::internal::Benchmark* benchmark) {
    benchmark->Arg(1)->Arg(100'000)->Arg(10'000'000);
}

BENCHMARK_CAPTURE(finish, trace, with_noise(synthetic_trace()))->Apply(lengths);
BENCHMARK_CAPTURE(finish, poisson, with_noise(poisson("1ms", "10us")))->Apply(lengths);
BENCHMARK_CAPTURE(finish, trace_and_edf,
                  with_edf(with_noise(synthetic_trace()), train(5 * second, 1, 122 * ms, 0)))
    ->Apply(lengths);
BENCHMARK_CAPTURE(finish, stepped_edf, with_edf({}, poisson("1s", "10ms")))->Apply(lengths);
BENCHMARK_CAPTURE(dissemination, quiet, with_noise(nullptr))->Arg(1 << 16)->Arg(1 << 20);
BENCHMARK_CAPTURE(dissemination, trace, with_noise(synthetic_trace()))->Arg(1 << 16)->Arg(1 << 20);

}  // namespace
}  // namespace detour
