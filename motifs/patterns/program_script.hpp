#pragma once

#include "motifs/patterns/program.hpp"
#include "motifs/patterns/rounds.hpp"

namespace detour {

/// A program, rank by rank.
class ProgramScripts {
  public:
    ProgramScripts(Program program, RandomKey key);

    /// Some iterations of one member. Each computation is done once for each of `loads`, with that
    /// rank's draw.
    [[nodiscard]] Script script(Rank member, Ranks iterations, Ranks loads) const;

    [[nodiscard]] const Program& program() const { return program_; }

  private:
    Program program_;
    RandomKey key_;
    std::vector<Rounds> rounds_;  ///< By phase.
};

Scripts scripts_of(const Program& program, std::uint64_t seed);

/// One iteration of a wavefront, which must outlive them. `phase` is its `phase_key`.
Scripts wavefront_scripts(const Wavefront& wave, Rank ranks, RandomKey phase,
                          std::int64_t iteration);

}  // namespace detour
