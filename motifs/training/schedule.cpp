#include "motifs/training/schedule.hpp"

#include <algorithm>
#include <deque>

namespace detour {
namespace {

/// What one stage does: `ahead` forward passes, then one of each in turn, then the backward passes
/// that are left. Between two passes that alternate, the send and the receive are one call.
std::deque<PipelineStep> steps_of(std::int64_t stage, std::int64_t stages,
                                  std::int64_t microbatches, std::int64_t ahead) {
    using enum PipelineStep::Kind;
    std::deque<PipelineStep> steps;
    const auto meet = [&](PipelineStep::Kind kind, std::int64_t earlier) {
        if (earlier >= 0 && earlier + 1 < stages) steps.push_back({kind, earlier});
    };
    for (std::int64_t i = 0; i < microbatches + ahead; ++i) {
        const bool forwards = i < microbatches;
        const bool backwards = i >= ahead;
        if (forwards) {
            if (i <= ahead) meet(activations, stage - 1);
            steps.push_back({forward, stage, i});
        }
        meet(!backwards ? activations : forwards ? both : gradients, stage);
        if (backwards) {
            steps.push_back({backward, stage, i - ahead});
            meet(i + 1 < microbatches ? both : gradients, stage - 1);
        }
    }
    return steps;
}

}  // namespace

std::vector<PipelineStep> pipeline_steps(std::int64_t stages, std::int64_t microbatches,
                                         bool alternating) {
    std::vector<std::deque<PipelineStep>> left;
    for (std::int64_t stage = 0; stage < stages; ++stage) {
        const std::int64_t ahead =
            alternating ? std::min(stages - stage - 1, microbatches) : microbatches;
        left.push_back(steps_of(stage, stages, microbatches, ahead));
    }
    std::vector<PipelineStep> all;
    // Two neighbours make the same calls in the same order, so each call is listed once for both.
    for (std::size_t before = 1; before != all.size();) {
        before = all.size();
        for (std::size_t stage = 0; stage < left.size(); ++stage) {
            std::deque<PipelineStep>& own = left[stage];
            for (; !own.empty() && own.front().is_pass(); own.pop_front())
                all.push_back(own.front());
            if (stage == 0 || own.empty() || left[stage - 1].empty()) continue;
            std::deque<PipelineStep>& earlier = left[stage - 1];
            if (earlier.front().is_pass() || earlier.front().stage != own.front().stage) continue;
            all.push_back(own.front());
            own.pop_front();
            earlier.pop_front();
        }
    }
    return all;
}

}  // namespace detour
