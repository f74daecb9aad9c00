#include "motifs/patterns/program_script.hpp"

namespace detour {
namespace {

/// The work of some ranks together, each with its own draw.
Picoseconds drawn(const Duration& duration, RandomKey phase, Ranks loads, std::int64_t counter) {
    Picoseconds work = 0;
    for (Rank load = loads.begin; load < loads.end; ++load)
        work = later(work, duration.draw(phase.child(load), counter));
    return work;
}

/// In each block: two receives, the work, and two sends. Each call blocks, as in Sweep3D.
Script sweeps(const Wavefront* wave, Rank member, RandomKey phase, Ranks loads,
              std::int64_t iteration) {
    static constexpr Op wait{.kind = Op::wait, .request = 0};
    Op message{.amount = wave->size, .request = 0, .traffic = {wave->crowd}};
    Op work{.kind = Op::compute};
    std::int64_t counter = iteration * wave->octants * wave->blocks;
    for (std::int64_t octant = 0; octant < wave->octants; ++octant) {
        std::array<Rank, 4> peers{};
        for (std::size_t step = 0; step < 4; ++step)
            peers.at(step) = wave->neighbour(member, octant, step % 2, step >= 2 ? 1 : -1);
        for (std::int64_t block = 0; block < wave->blocks; ++block, ++counter) {
            if (block == 0 || !wave->compute.fixed())
                work.amount = drawn(wave->compute, phase, loads, counter);
            for (std::size_t step = 0; step < 4; ++step) {
                if (step == 2) co_yield work;
                message.kind = step >= 2 ? Op::send : Op::receive;
                message.peer = peers.at(step);
                if (message.peer == nobody) continue;
                co_yield message;
                co_yield wait;
            }
        }
    }
}

std::string place_of(Rank rank, std::int64_t /*line*/) { return "rank " + std::to_string(rank); }

}  // namespace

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
            const auto draw = [&](const Duration& duration) {
                const std::size_t draws =
                    compute != nullptr ? compute->draws.value_or(index) : index;
                return drawn(duration, phase_key(key_, draws), loads, iteration);
            };
            if (compute != nullptr) {
                if (!compute->only.contains(member)) continue;
                co_yield {.kind = Op::compute,
                          .amount = compute->share.of(draw(compute->duration)),
                          .how = &compute->how};
            } else if (const auto* output = std::get_if<Output>(&phase)) {
                if (!output->due(iteration)) continue;
                co_yield {.kind = Op::output,
                          .asynchronous = output->asynchronous,
                          .amount = output->size};
            } else if (const auto* wave = std::get_if<Wavefront>(&phase)) {
                Script inner = sweeps(wave, member, phase_key(key_, index), loads, iteration);
                while (const Op* op = inner.next()) co_yield *op;
            } else {
                const auto& [pattern, collective, overlapped] = std::get<Communication>(phase);
                const Picoseconds work = overlapped ? draw(*overlapped) : 0;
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

Scripts wavefront_scripts(const Wavefront& wave, Rank ranks, RandomKey phase,
                          std::int64_t iteration) {
    constexpr double ops_per_block = 9;  // The work, and four messages with their waits.
    return {
        .ranks = ranks,
        .of = [&wave, phase, iteration](
                  Rank rank) { return sweeps(&wave, rank, phase, {rank, rank + 1}, iteration); },
        .place = place_of,
        .ops = ops_per_block * static_cast<double>(wave.octants) *
               static_cast<double>(wave.blocks) * static_cast<double>(ranks)};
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
        .place = place_of,
        .ops = ops * static_cast<double>(program.ranks) * static_cast<double>(program.iterations)};
}

}  // namespace detour
