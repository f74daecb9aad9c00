#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "core/time.hpp"

namespace detour {

/// What a core last learnt of one of its sources: nothing is released after `last` and before
/// `next`. It only saves lookups: no answer depends on it.
struct Window {
    Picoseconds shift = 0;
    Picoseconds last = 0;
    Picoseconds next = 0;
    Picoseconds before = 0;
};

/// A bit for each core of a batch. Lists would be slower: each store's place would wait for a
/// comparison.
using SomeCores = std::uint64_t;
inline constexpr std::size_t cores_in_batch = 64;

/// `wanted` is 0 or 1, and as wide as a time so that it vectorises beside one.
[[gnu::always_inline]] inline SomeCores bit_if(std::int64_t wanted, std::size_t core) {
    return static_cast<SomeCores>(wanted) << core;
}

/// A batch is filled up to whole vectors, so that no loop over it has a remainder.
[[gnu::always_inline]] inline std::size_t lanes_for(std::size_t cores) {
    return (cores + 7) / 8 * 8;
}

/// A time for each core of a batch.
struct alignas(64) Moments : std::array<Picoseconds, cores_in_batch> {};

/// One source's windows on a batch of cores, laid out for vector instructions.
struct Windows {
    Moments shift;
    Moments last;
    Moments next;
    Moments before;
};

template <class Visit>
void for_each_core(SomeCores cores, const Visit& visit) {
    for (; cores != 0; cores &= cores - 1) visit(static_cast<std::size_t>(std::countr_zero(cores)));
}

}  // namespace detour
