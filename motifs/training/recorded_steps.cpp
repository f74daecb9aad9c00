#include "motifs/training/recorded_steps.hpp"

#include <cstring>

namespace detour {
namespace {

bool is_sound(const WorkerStep& step, Rank ranks) {
    const auto among = [](std::int64_t value, std::int64_t end) {
        return value >= 0 && value < end;
    };
    if (!among(step.worker, ranks) || !among(step.kind, WorkerStep::end_step + 1) ||
        !among(step.amount, time_limit) || !among(step.peer, ranks))
        return false;
    if (step.kind != WorkerStep::join) return true;
    return step.stride >= 1 && step.peer + (Wide{step.amount - 1} * step.stride) < ranks &&
           (step.worker - step.peer) % step.stride == 0 &&
           among((step.worker - step.peer) / step.stride, step.amount);
}

Script script_of(std::span<const WorkerStep> steps, Rank ranks) {
    for (const WorkerStep& step : steps) {
        const auto message = [&](Op::Kind kind, Rank peer, std::int64_t tag) {
            return Op{.kind = kind,
                      .peer = peer,
                      .tag = tag,
                      .request = kind == Op::send ? -1 : 0,
                      .line = step.step};
        };
        if (step.kind == WorkerStep::work) {
            co_yield {.kind = Op::compute, .amount = step.amount, .line = step.step};
        } else if (step.kind == WorkerStep::announce) {
            co_yield message(Op::send, step.peer, step.amount + 1);
        } else if (step.kind == WorkerStep::await) {
            co_yield message(Op::receive, step.peer, step.amount + 1);
            co_yield message(Op::wait, step.peer, 0);
        } else {
            const bool ends = step.kind == WorkerStep::end_step;
            const Rank count = ends ? ranks : step.amount;
            const Rank first = ends ? 0 : step.peer;
            const Rank stride = ends ? 1 : step.stride;
            const Rank own = (step.worker - first) / stride;
            for (Rank by = 1; by < count; by *= 2) {
                const Rank source = first + ((own + count - by) % count * stride);
                co_yield message(Op::send, first + ((own + by) % count * stride), 0);
                co_yield message(Op::receive, source, 0);
                co_yield message(Op::wait, source, 0);
            }
            if (!ends) continue;
            co_yield {.kind = Op::leave_collective};
            co_yield {.kind = Op::end_iteration};
        }
    }
}

}  // namespace

Scripts replay_training(std::span<const std::int64_t> packed, Rank ranks, const std::string& name) {
    const auto steps =
        std::make_shared<std::vector<WorkerStep>>(packed.size_bytes() / sizeof(WorkerStep));
    if (!steps->empty())
        std::memcpy(steps->data(), packed.data(), steps->size() * sizeof(WorkerStep));
    require(!steps->empty() && steps->back().worker == ranks - 1 &&
                std::ranges::is_sorted(*steps, {}, &WorkerStep::worker) &&
                std::ranges::all_of(*steps,
                                    [&](const WorkerStep& step) { return is_sound(step, ranks); }),
            "the packed training trace is damaged, or is not for " + std::to_string(ranks) +
                " ranks. Export the study again.");
    return {.ranks = ranks,
            .of =
                [steps, ranks](Rank rank) {
                    return script_of(
                        std::ranges::equal_range(*steps, rank, {}, &WorkerStep::worker), ranks);
                },
            .place =
                [name](Rank rank, std::int64_t step) {
                    return name + ": in step " + std::to_string(step) + ", rank " +
                           std::to_string(rank);
                },
            .ops = 2 * static_cast<double>(steps->size())};
}

}  // namespace detour
