#include "motifs/patterns/program_script.hpp"

namespace detour {

ProgramScripts::ProgramScripts(Program program, RandomKey key)
    : program_(std::move(program)), key_(key) {
    for (const Phase& phase : program_.phases) {
        const auto* communication = std::get_if<Communication>(&phase);
        rounds_.emplace_back(communication != nullptr ? communication->pattern : Pattern());
    }
}

Script ProgramScripts::script(Rank member, Ranks iterations, Ranks loads) const {
    std::vector<Op> ops;
    for (std::int64_t iteration = iterations.begin; iteration < iterations.end; ++iteration) {
        for (std::size_t index = 0; index < program_.phases.size(); ++index) {
            const Phase& phase = program_.phases[index];
            const auto* compute = std::get_if<Compute>(&phase);
            const auto draw = [&](const Duration& duration, std::int64_t counter) {
                const RandomKey key =
                    phase_key(key_, compute != nullptr ? compute->draws.value_or(index) : index);
                Picoseconds work = 0;
                for (Rank load = loads.begin; load < loads.end; ++load) {
                    work = later(work, duration.draw(key.child(load), counter));
                }
                return work;
            };
            if (compute != nullptr) {
                if (!compute->only.contains(member)) continue;
                co_yield {.kind = Op::compute,
                          .amount = compute->share.of(draw(compute->duration, iteration)),
                          .how = &compute->how};
            } else if (const auto* output = std::get_if<Output>(&phase)) {
                if (!output->due(iteration)) continue;
                co_yield {.kind = Op::output,
                          .asynchronous = output->asynchronous,
                          .amount = output->size};
            } else if (const auto* wave = std::get_if<Wavefront>(&phase)) {
                const std::int64_t blocks = wave->octants * wave->blocks;
                for (std::int64_t block = 0; block < blocks; ++block) {
                    // Two receives, the block, and two sends. Each call blocks, as in Sweep3D.
                    for (std::size_t step = 0; step < 4; ++step) {
                        const bool sends = step >= 2;
                        if (step == 2) {
                            co_yield {.kind = Op::compute,
                                      .amount = draw(wave->compute, (iteration * blocks) + block)};
                        }
                        const Rank peer =
                            wave->neighbour(member, block / wave->blocks, step % 2, sends ? 1 : -1);
                        if (peer == nobody) continue;
                        co_yield {.kind = sends ? Op::send : Op::receive,
                                  .amount = wave->size,
                                  .peer = peer,
                                  .request = 0,
                                  .traffic = {wave->crowd}};
                        co_yield {.kind = Op::wait, .request = 0};
                    }
                }
            } else {
                const auto& [pattern, collective, overlapped] = std::get<Communication>(phase);
                const Picoseconds work = overlapped ? draw(*overlapped, iteration) : 0;
                for (std::int64_t k = 0; k < pattern.rounds; ++k, ops.clear()) {
                    const auto waits = static_cast<std::ptrdiff_t>(
                        rounds_[index].ops_of(member, k, std::identity(), {}, ops));
                    if (work > 0) {
                        ops.insert(
                            ops.begin() + waits,
                            {.kind = Op::compute, .amount = Share{k, pattern.rounds}.of(work)});
                    }
                    for (const Op& op : ops) co_yield op;
                }
                if (collective) co_yield {.kind = Op::leave_collective};
            }
        }
        co_yield {.kind = Op::end_iteration};
    }
}

Scripts scripts_of(const Program& program, std::uint64_t seed) {
    const auto shared = std::make_shared<const ProgramScripts>(program, compute_key(seed));
    double ops = 0;
    for (Script sample = shared->script(program.ranks / 2, {0, 1}, {0, 1});
         sample.next() != nullptr;)
        ++ops;
    return {
        .ranks = program.ranks,
        .of =
            [shared](Rank rank) {
                return shared->script(rank, {0, shared->program().iterations}, {rank, rank + 1});
            },
        .place = [](Rank rank, std::int64_t /*line*/) { return "rank " + std::to_string(rank); },
        .ops = ops * static_cast<double>(program.ranks) * static_cast<double>(program.iterations)};
}

}  // namespace detour
