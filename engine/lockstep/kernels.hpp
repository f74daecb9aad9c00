#pragma once

#include <cstddef>
#include <cstdint>

#include "core/time.hpp"

namespace detour {

/// The same step for `count` consecutive ranks. Null arrays play no part.
struct Lanes {
    std::size_t count = 0;
    Picoseconds* clock = nullptr;
    const Picoseconds* free_until = nullptr;
    const Rank* peers = nullptr;            ///< A rank whose peer is negative sits out.
    const Picoseconds* arrivals = nullptr;  ///< The step starts no earlier.
    Picoseconds* port = nullptr;            ///< Nor before this, which moves to the start + `gap`.
    Picoseconds* stamps = nullptr;          ///< Gets the end of the work + `lead`.
    Picoseconds work = 0;
    Picoseconds after = 0;  ///< Holds the rank after the work, without feeling noise.
    Picoseconds gap = 0;
    Picoseconds lead = 0;
};

inline constexpr std::size_t most_lanes = 512;

/// Takes the step as though there were no detours. Writes to `hit` the lanes whose work would end
/// after `free_until`, and returns how many those are.
std::size_t occupy(const Lanes& lanes, std::uint16_t* hit) noexcept;

Picoseconds latest(const Picoseconds* clock, std::size_t count) noexcept;

/// Moves each clock on to its time, unless it is past that.
void wait_for(const Picoseconds* times, Picoseconds* clock, std::size_t count) noexcept;

/// The vector instructions that the kernels use on this processor.
const char* vector_instructions();

}  // namespace detour
