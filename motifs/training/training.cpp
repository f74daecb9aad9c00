#include "motifs/training/training.hpp"

#include <map>

#include "core/progress.hpp"
#include "motifs/patterns/crowds.hpp"
#include "motifs/training/schedule.hpp"
#include "motifs/training/sums.hpp"

namespace detour {
namespace {

constexpr std::int64_t most_pieces = 1 << 18;

/// Whether an argument has the first of its two values, which is the default.
bool is_first(Arguments& arguments, const std::string& key, const std::string& first,
              const std::string& other) {
    const std::string given = lower_case(arguments.text(key, first));
    require(given == first || given == other,
            key + ": there is no " + excerpt(given) + ". Give " + first + " or " + other + ".");
    return given == first;
}

class TrainingStep {
  public:
    TrainingStep(Rank ranks, Arguments job, const Lowering& lowering)
        : lowering_(&lowering),
          ranks_(ranks),
          stages_(job.integer("pipeline", 1)),
          tensor_(job.integer("tensor", 1)),
          microbatches_(job.integer("microbatches", 1)),
          layers_(job.integer("layers", 1)),
          activations_(job.integer("activations", 0)),
          gradients_(job.integer("gradients", 0)),
          partial_sums_(job.integer("partial_sums", 0)),
          alternating_(is_first(job, "schedule", "1f1b", "gpipe")),
          halving_(is_first(job, "algorithm", "halving", "ring")) {
        const Rank replicas = job.integer("data", 0);
        job.require_all_read();
        require(std::min({stages_, tensor_, microbatches_, layers_}) >= 1 &&
                    std::min({activations_, gradients_, partial_sums_}) >= 0,
                "training: a count is below 1, or a size is negative. Raise it.");
        require(std::max({stages_, microbatches_, layers_}) <= most_pieces &&
                    stages_ * microbatches_ * layers_ <= most_pieces,
                "training: pipeline x microbatches x layers is over 262144. Lower one of them.");
        require(ranks % (Wide{stages_} * tensor_) == 0,
                "training: the " + std::to_string(ranks) +
                    " ranks are no multiple of pipeline x tensor. Give the job such a multiple.");
        require(replicas == 0 || replicas == ranks / stages_ / tensor_,
                "training: data x pipeline x tensor is not the job's " + std::to_string(ranks) +
                    " ranks. Leave data out.");
    }

    void add_time(Arguments line) {
        require(times_.contains(line.name()), "training: it has no " + excerpt(line.name()) +
                                                  ". Give forward, backward or optimizer.");
        times_[line.name()].emplace_back(line);
        line.require_all_read();
    }

    std::vector<Phase> phases() && {
        for (const auto& [name, times] : times_) {
            require(times.size() <= 1 || std::ssize(times) == stages_,
                    "training: " + name + " has " + std::to_string(times.size()) +
                        " times. Give one, or one for each stage.");
        }
        for (const PipelineStep& step : pipeline_steps(stages_, microbatches_, alternating_)) {
            stop_if_asked();
            step.is_pass() ? add_pass(step) : add_transfer(step);
        }
        const Ranks all{0, ranks_};
        const Rank width = ranks_ / stages_;
        add(shared(sum({all, width / tensor_, tensor_}, gradients_)));
        // The gradients' norm is summed over each replica, so now every rank has heard from all.
        const Pattern norm = then(halving_sum({all, tensor_, 1}, 0, lowering_->ranks_per_node),
                                  halving_sum({all, stages_, width}, 0, lowering_->ranks_per_node));
        phases_.emplace_back(Communication{shared(norm), true, {}});
        for (Rank stage = 0; stage < stages_; ++stage) add_work("optimizer", stage, 0, {});
        return std::move(phases_);
    }

  private:
    [[nodiscard]] Ranks ranks_of(Rank stage) const {
        return {stage * (ranks_ / stages_), (stage + 1) * (ranks_ / stages_)};
    }

    [[nodiscard]] Pattern sum(const Teams& teams, Bytes size) const {
        return halving_ ? halving_sum(teams, size, lowering_->ranks_per_node)
                        : ring_sum(teams, size);
    }

    [[nodiscard]] Pattern shared(const Pattern& pattern) const {
        return lowering_->knows_nodes ? with_crowds(pattern, lowering_->ranks_per_node) : pattern;
    }

    /// Each pattern is made once, and all phases with it refer to that.
    template <class Make>
    void add_once(PipelineStep::Kind kind, Rank stage, const Make& make) {
        std::shared_ptr<const Pattern>& kept = patterns_[{kind, stage}];
        if (!kept) kept = std::make_shared<const Pattern>(shared(make()));
        add({kept->rounds, [kept](std::int64_t k) { return kept->round(k); }});
    }

    void add(const Pattern& pattern) {
        if (pattern.rounds > 0) phases_.emplace_back(Communication{pattern, false, {}});
    }

    void add_work(const std::string& name, Rank stage, std::size_t draws, Share share) {
        const std::vector<Duration>& times = times_.at(name);
        if (times.empty()) return;
        phases_.emplace_back(
            Compute{.duration = times[times.size() == 1 ? 0 : static_cast<std::size_t>(stage)],
                    .how = {},
                    .only = ranks_of(stage),
                    .draws = draws,
                    .share = share});
    }

    /// Its draws go by its microbatch, so that both schedules meet the same times.
    void add_pass(const PipelineStep& pass) {
        const bool forward = pass.kind == PipelineStep::forward;
        const auto draws = static_cast<std::size_t>((2 * pass.microbatch) + (forward ? 1 : 2));
        for (std::int64_t layer = 0; layer < layers_; ++layer) {
            add_work(forward ? "forward" : "backward", pass.stage, draws, {layer, layers_});
            add_once(PipelineStep::forward, pass.stage,
                     [&] { return sum({ranks_of(pass.stage), tensor_, 1}, partial_sums_); });
        }
    }

    void add_transfer(const PipelineStep& call) {
        add_once(call.kind, call.stage, [&] {
            const Ranks own = ranks_of(call.stage);
            const Ranks next = ranks_of(call.stage + 1);
            Round round;
            if (call.kind != PipelineStep::gradients)
                round.push_back(rotate(own, next.begin, 0, activations_));
            if (call.kind != PipelineStep::activations)
                round.push_back(rotate(next, own.begin, 0, activations_));
            return pattern_of({round});
        });
    }

    const Lowering* lowering_;
    Rank ranks_;
    Rank stages_;
    Rank tensor_;
    std::int64_t microbatches_;
    std::int64_t layers_;
    Bytes activations_;
    Bytes gradients_;
    Bytes partial_sums_;
    bool alternating_;
    bool halving_;
    std::map<std::string, std::vector<Duration>> times_{
        {"forward", {}}, {"backward", {}}, {"optimizer", {}}};
    std::map<std::pair<PipelineStep::Kind, Rank>, std::shared_ptr<const Pattern>> patterns_;
    std::vector<Phase> phases_;
};

}  // namespace

std::vector<Phase> training_phases(Rank ranks, const std::vector<std::string>& lines,
                                   const Lowering& lowering) {
    TrainingStep step(ranks, Arguments(lines.front()), lowering);
    for (const std::string& line : std::span(lines).subspan(1)) step.add_time(Arguments(line));
    return std::move(step).phases();
}

}  // namespace detour
