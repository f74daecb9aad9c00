#pragma once

#include <span>

#include "noise-models/source.hpp"

namespace detour {

/// What a core loses by being always slow. It loses that share only of the speed which its other
/// steady losses leave, so that the speeds multiply.
class Slowed final : public Source {
  public:
    /// `others` must outlive it.
    Slowed(const Source& always, std::span<const Stream> others)
        : always_(&always), others_(others) {}

    [[nodiscard]] Releases at(RandomKey stream, Picoseconds time) const override {
        Picoseconds left = time;
        for (const Stream& other : others_) {
            if (other.source->steady()) left -= other.at(time).before;
        }
        const Releases own = always_->at(stream, left);
        return {.before = own.before, .next = own.next == never ? never : time};
    }

    [[nodiscard]] Picoseconds period() const override { return always_->period(); }
    [[nodiscard]] Load load() const override { return always_->load(); }
    [[nodiscard]] bool steady() const override { return true; }

  private:
    const Source* always_;
    std::span<const Stream> others_;
};

}  // namespace detour
