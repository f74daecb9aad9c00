#pragma once

#include <cstdint>
#include <vector>

namespace detour {

/// A stage's pass over one microbatch, or a call in which it meets the next stage.
struct PipelineStep {
    enum Kind : std::uint8_t {
        forward,
        backward,
        activations,  ///< They go to the next stage.
        gradients,    ///< They come back from it.
        both
    };

    Kind kind = forward;
    std::int64_t stage = 0;
    std::int64_t microbatch = 0;  ///< Of a pass.

    [[nodiscard]] bool is_pass() const { return kind <= backward; }
};

/// One training step of all stages, in an order that keeps each stage's own. With `alternating`
/// the schedule is 1F1B, and otherwise GPipe.
std::vector<PipelineStep> pipeline_steps(std::int64_t stages, std::int64_t microbatches,
                                         bool alternating);

}  // namespace detour
