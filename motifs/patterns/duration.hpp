#pragma once

#include <cstdint>

#include "core/random.hpp"
#include "core/text.hpp"
#include "core/time.hpp"

namespace detour {

/// How long a computation takes: a fixed time, or a law from which each rank draws each time.
class Duration {
  public:
    /// `time=`, or `law=` with that law's parameters: exponential (mean), pareto (scale, shape),
    /// normal (mean, sd) or uniform (low, high).
    explicit Duration(Arguments& arguments);

    [[nodiscard]] bool fixed() const { return law_ == Law::fixed; }
    [[nodiscard]] Picoseconds draw(RandomKey rank, std::int64_t iteration) const;

    /// The mean, or for a law without one the least value.
    [[nodiscard]] double typical() const;

  private:
    enum class Law : std::uint8_t { fixed, exponential, pareto, normal, uniform };

    Law law_ = Law::fixed;
    Picoseconds first_ = 0;
    double second_ = 0;
};

}  // namespace detour
