#pragma once

#include <array>

#include "node/cores.hpp"

namespace detour {

/// Fetches into the cache what several cores will need to finish work that is about to come. One
/// by one, each would wait for its own loads from a long trace. No result depends on it.
class Foresight {
  public:
    static constexpr std::size_t room = 64;

    explicit Foresight(const Cores& cores);

    /// Whether the cores are of a kind that gains from it.
    [[nodiscard]] bool helps() const { return plan_ != nullptr; }

    /// A rough `start` is enough. There is `room` for so many before a `fetch`.
    void expect(Rank rank, Picoseconds start, Picoseconds work) {
        expected_[count_] = {rank, start, work};
        count_ += static_cast<std::size_t>(work > *cores_->free_until(rank) - start);
    }

    void fetch();

  private:
    struct Work {
        Rank rank;
        Picoseconds start;
        Picoseconds amount;
    };

    const Cores* cores_;
    const CorePlan* plan_ = nullptr;
    std::array<Work, room> expected_{};
    std::size_t count_ = 0;
};

}  // namespace detour
