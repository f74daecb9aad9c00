#include "engine/events/engines.hpp"
#include "engine/events/script_shard.hpp"
#include "engine/replay/compiled_replay.hpp"

namespace detour {
namespace {

void start_cores(const Shard& shard) {
    for (Rank rank = shard.ranks.begin; rank < shard.ranks.end; ++rank) {
        stop_if_asked();
        shard.cores.start(rank);
    }
}

Outcome run_call_by_call(const Scripts& scripts, const Shard& shard) {
    const Ranks ranks = shard.ranks;
    Jitter jitter(shard.setting.network, ranks.begin, ranks.count(),
                  shard.setting.model->spec().seed);
    Outcome outcome;
    outcome.finish_times.resize(static_cast<std::size_t>(ranks.count()));
    std::vector<Picoseconds> send_port = outcome.finish_times;
    std::vector<Picoseconds> receive_port = outcome.finish_times;
    outcome.iteration_ends = ScriptShard(shard, jitter)
                                 .run(scripts, {outcome.finish_times, send_port, receive_port}, {});
    return outcome;
}

Outcome run_by_best_way(const Scripts& scripts, Repertoire& repertoire, const Shard& shard) {
    if (!repays_compiling(scripts)) return run_call_by_call(scripts, shard);
    CompiledRun run = replay_compiled(scripts, repertoire, shard);
    if (run.ending == CompiledRun::done) return std::move(run.outcome);
    if (run.ending == CompiledRun::refused) return run_call_by_call(scripts, shard);
    // The scripts get stuck too, and know their lines. The shard's own cores cannot go back in
    // time.
    Cores cores(*shard.setting.model, shard.ranks.begin, shard.ranks.count());
    const Shard again{shard.setting, shard.post, shard.ranks, cores, shard.progress};
    start_cores(again);
    run_call_by_call(scripts, again);
    throw std::logic_error("a compiled trace got stuck where its scripts do not");
}

}  // namespace

Job job_of(const Scripts& scripts) {
    const auto run = [&scripts, repertoire = std::make_shared<Repertoire>()](const Shard& shard) {
        start_cores(shard);
        return with_stolen_times(run_by_best_way(scripts, *repertoire, shard), shard);
    };
    return {.ranks = scripts.ranks,
            .least = repays_compiling(scripts) ? 256 : 128,
            .whole = scripts.why_ordered,
            .run = run};
}

}  // namespace detour
