#include "engine/events/engines.hpp"

#include <algorithm>

#include "engine/events/tournament.hpp"
#include "network/jitter.hpp"
#include "ranks/task_runtime.hpp"

namespace detour {
namespace {

class EmbeddedTasks : public TaskEngine {
  public:
    EmbeddedTasks(const TaskProgram& program, const Setting& setting, Cores& cores)
        : program_(program),
          network_(setting.network),
          cores_(cores),
          jitter_(setting.network, 0, program.nodes, setting.model->spec().seed),
          due_(static_cast<std::size_t>(program.nodes)) {
        std::vector<bool> recorded(static_cast<std::size_t>(program.nodes));
        for (const Rank rank : setting.recorded) {
            recorded[static_cast<std::size_t>(rank / program.threads.cores())] = true;
        }
        nodes_.reserve(recorded.size());
        for (std::size_t node = 0; node < recorded.size(); ++node) {
            stop_if_asked();
            nodes_.emplace_back(program, node, cores_, *this, recorded[node]);
            due_.lower(node, 0);
        }
        outcome_.iteration_ends.resize(static_cast<std::size_t>(program.steps));
    }

    Outcome run(Progress& progress) {
        progress_ = &progress;
        // No letter arrives sooner than this after the event that causes it.
        const Picoseconds lookahead = network_.lookahead();
        while (due_.time() < never) {
            const std::size_t node = due_.winner();
            due_.set(node, never);
            __builtin_prefetch(&nodes_[due_.winner()]);
            TaskRuntime& runtime = nodes_[node];
            do {
                runtime.advance();
            } while (runtime.next_event() < later(due_.time(), lookahead));
            due_.lower(node, runtime.next_event());
        }
        if (!std::ranges::all_of(nodes_, &TaskRuntime::done)) {
            throw Error(explain_stall(program_, nodes_));
        }
        for (const TaskRuntime& runtime : nodes_) {
            for (std::int32_t core = 0; core < program_.threads.cores(); ++core) {
                const Rank rank = std::ssize(outcome_.stolen);
                outcome_.finish_times.push_back(runtime.finish_time());
                outcome_.stolen.push_back(cores_.stolen(rank, runtime.finish_time()));
            }
            outcome_.tallies.push_back(runtime.tally());
        }
        return std::move(outcome_);
    }

    [[nodiscard]] MessageCost cost(Bytes size) const override { return costs_.of(size, false, {}); }

    void send(std::int64_t from, Picoseconds time, const Letter& letter) override {
        const auto node = static_cast<std::size_t>(letter.node);
        nodes_[node].deliver(
            from, within_limit(later(later(time, cost(letter.size).latency), jitter_.next(from))),
            letter);
        due_.lower(node, nodes_[node].next_event());
    }

    void end_step(std::int64_t step, Picoseconds time) override {
        Picoseconds& end = outcome_.iteration_ends[static_cast<std::size_t>(step)];
        end = std::max(end, time);
        progress_->fraction.store(static_cast<double>(step) / static_cast<double>(program_.steps),
                                  std::memory_order_relaxed);
    }

  private:
    const TaskProgram& program_;
    const Network& network_;
    mutable CostCache costs_{network_};
    Cores& cores_;
    Jitter jitter_;
    std::vector<TaskRuntime> nodes_;
    Tournament due_;
    Progress* progress_ = nullptr;
    Outcome outcome_;
};

}  // namespace

Job job_of(const TaskProgram& program) {
    return {.ranks = program.nodes * program.threads.cores(),
            .whole = "its nodes take turns in the order of time",
            .run = [&](const Shard& shard) {
                return EmbeddedTasks(program, shard.setting, shard.cores).run(shard.progress);
            }};
}

}  // namespace detour
