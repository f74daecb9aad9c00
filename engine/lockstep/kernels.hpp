#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/time.hpp"

namespace detour {

/// All ones for true. It is as wide as a time, so that it vectorises beside one.
using Mask = std::int64_t;

/// How long the parts of a step take.
struct Lengths {
    Picoseconds work = 0;
    Picoseconds after = 0;  ///< Holds the rank after the work, without feeling noise.
    Picoseconds gap = 0;
    Picoseconds lead = 0;
};

/// The same step for `count` consecutive ranks. Null arrays play no part.
struct Lanes {
    std::size_t count = 0;
    Picoseconds* clock = nullptr;
    const Picoseconds* free_until = nullptr;
    const Rank* peers = nullptr;            ///< A rank whose peer is negative sits out.
    const Picoseconds* arrivals = nullptr;  ///< The step starts no earlier.
    Picoseconds* port = nullptr;            ///< Nor before this, which moves to the start + `gap`.
    Picoseconds* stamps = nullptr;          ///< Gets the end of the work + `lead`.
    const Mask* is_near = nullptr;          ///< All ones for a rank that takes the lengths `near`.
    std::span<const std::uint16_t> only{};  ///< Instead of `peers`: the few lanes that take part.
    /// With a port: whether it works beside the CPU. It then takes a send after the work. An
    /// arrival holds it without the CPU, and `after` comes before the work.
    bool queued = false;
    Lengths usual{};
    Lengths near{};
};

inline constexpr std::size_t most_lanes = 512;

/// Takes the step as though there were no detours. Writes to `hit` the lanes whose work would end
/// after `free_until`, and returns how many those are.
std::size_t occupy(const Lanes& lanes, std::uint16_t* hit) noexcept;

/// Sets `is_near` for each rank from `first` on whose peer is on the same node. `seats` has those
/// ranks' places in their nodes.
void mark_near(const Rank* peers, const Rank* seats, Rank first, Rank per_node, std::size_t count,
               Mask* is_near) noexcept;

/// Each peer's time, or 0 where it is not among the `known` ranks from `first` on that have one.
void gather(const Picoseconds* times, Rank first, Rank known, const Rank* peers, std::size_t count,
            Picoseconds* found) noexcept;

Picoseconds latest(const Picoseconds* clock, std::size_t count) noexcept;

/// Moves each clock on to its time, unless it is past that.
void wait_for(const Picoseconds* times, Picoseconds* clock, std::size_t count) noexcept;

/// The vector instructions that the kernels use on this processor.
const char* vector_instructions();

}  // namespace detour
