#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "node/dispatcher.hpp"
#include "noise-models/staircase.hpp"

namespace detour {

/// The slices of one dispatcher as a source, for a schedule that all nodes share but that does
/// not repeat. It is recorded as far as it is asked for, by whichever thread asks first.
class Recording final : public Source {
  public:
    Recording(Dispatcher dispatcher, Picoseconds first_stretch, Load load);

    [[nodiscard]] Releases at(RandomKey stream, Picoseconds time) const override;
    void move(Windows& windows, SomeCores cores, const Moments& moments) const override;
    [[nodiscard]] Picoseconds period() const override { return first_stretch_; }
    [[nodiscard]] Load load() const override { return load_; }

  private:
    /// Slices with the work before them, between two steps of no work at the stretch's ends.
    struct Stretch {
        std::vector<Step> steps;
        StepIndex<&Step::time> index;
        std::atomic<const Stretch*> next{nullptr};
    };

    /// The first that lasts until `time`.
    const Stretch* stretch_at(Picoseconds time) const;
    const Stretch* extend(const Stretch* last) const;

    Picoseconds first_stretch_;
    Load load_;
    mutable std::mutex mutex_;
    mutable Dispatcher dispatcher_;
    mutable std::vector<std::unique_ptr<Stretch>> stretches_;
    mutable std::size_t slices_ = 0;
    const Stretch* first_;
};

}  // namespace detour
