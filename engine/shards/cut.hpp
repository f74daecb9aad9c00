#pragma once

#include <algorithm>

#include "motifs/patterns/pattern.hpp"

namespace detour {

/// How a machine's ranks are dealt out to shards: in equal stretches, of which none is empty.
class Cut {
  public:
    /// Into at most `wanted` shards, each of which begins at a multiple of `unit`.
    Cut(Rank ranks, Rank unit, int wanted)
        : ranks_(ranks), share_(parts(parts(ranks, unit), wanted) * unit) {}

    [[nodiscard]] int shards() const { return static_cast<int>(parts(ranks_, share_)); }
    [[nodiscard]] Rank share() const { return share_; }
    [[nodiscard]] int owner(Rank rank) const { return static_cast<int>(rank / share_); }
    [[nodiscard]] Ranks of(int shard) const {
        return {.begin = shard * share_, .end = std::min((shard + 1) * share_, ranks_)};
    }

  private:
    static Rank parts(Rank whole, Rank part) { return (whole + part - 1) / part; }

    Rank ranks_;
    Rank share_;
};

}  // namespace detour
