#include "engine/lockstep/kernels.hpp"

#include <algorithm>
#include <bit>

#include "core/vectorised.hpp"

namespace detour {
namespace {

constexpr std::size_t word = 64;

[[gnu::always_inline]] inline Picoseconds pick(Picoseconds usual, Picoseconds near, Mask is_near) {
    return usual ^ ((usual ^ near) & is_near);
}

/// Which arrays a step has, and whether it is queued.
enum Form : std::uint8_t {
    masked = 1,
    arrives = 2,
    ported = 4,
    stamped = 8,
    mixed = 16,
    queued = 32
};

/// One lane's step. Returns all ones if it is hit.
template <unsigned form>
[[gnu::always_inline]] inline Mask step(const Lanes& in, std::size_t i) {
    // Bit masks vectorise where branches would not.
    const Mask active = (form & masked) != 0 ? ~(in.peers[i] >> 63) : -1;
    const Mask near = (form & mixed) != 0 ? in.is_near[i] : 0;
    const Picoseconds gap = pick(in.usual.gap, in.near.gap, near);
    Picoseconds after = pick(in.usual.after, in.near.after, near);
    Picoseconds start = in.clock[i];
    Picoseconds port = 0;
    if constexpr ((form & ported) != 0) port = in.port[i];
    if constexpr ((form & queued) != 0 && (form & arrives) != 0) {
        const Picoseconds begins = larger(in.arrivals[i], port);
        in.port[i] = larger(port, (begins + gap) & active);
        start = larger(start, (begins + after) & active);
        after = 0;
    } else if constexpr ((form & queued) == 0) {
        if constexpr ((form & arrives) != 0) start = larger(start, in.arrivals[i] & active);
        if constexpr ((form & ported) != 0) {
            start = larger(start, port & active);
            in.port[i] = larger(port, (start + gap) & active);
        }
    }
    const Picoseconds end = start + (pick(in.usual.work, in.near.work, near) & active);
    if constexpr ((form & stamped) != 0) {
        const Picoseconds leaves = (form & queued) != 0 ? larger(end, port) : end;
        if constexpr ((form & queued) != 0) in.port[i] = larger(port, (leaves + gap) & active);
        in.stamps[i] = leaves + pick(in.usual.lead, in.near.lead, near);
    }
    in.clock[i] = end + (after & active);
    return (end > in.free_until[i] ? -1 : 0) & active;
}

template <unsigned form>
[[gnu::always_inline]] inline std::size_t all_steps(const Lanes& lanes, std::uint16_t* hit) {
    const Lanes in = lanes;
    std::size_t found = 0;
    if ((form & masked) == 0 && !in.only.empty()) {
        for (const std::uint16_t lane : in.only) {
            if (step<form>(in, lane) != 0) hit[found++] = lane;
        }
        return found;
    }
    for (std::size_t first = 0; first < in.count; first += word) {
        const std::size_t count = std::min(word, in.count - first);
        std::uint64_t hits = 0;
#pragma omp simd reduction(| : hits)
        for (std::size_t lane = 0; lane < count; ++lane)
            hits |= static_cast<std::uint64_t>(step<form>(in, first + lane) & 1) << lane;
        for (; hits != 0; hits &= hits - 1) {
            const auto lane = static_cast<std::size_t>(std::countr_zero(hits));
            hit[found++] = static_cast<std::uint16_t>(first + lane);
        }
    }
    return found;
}

/// Turns a step's form into a template argument, one bit at a time.
template <unsigned known = 0, unsigned bit = 1>
[[gnu::always_inline]] inline std::size_t dispatch(unsigned form, const Lanes& lanes,
                                                   std::uint16_t* hit) {
    // No step both receives and sends, and only one with a port is queued.
    constexpr bool possible =
        (bit != stamped || (known & arrives) == 0) && (bit != queued || (known & ported) != 0);
    if constexpr (bit > queued) {
        return all_steps<known>(lanes, hit);
    } else {
        if constexpr (possible) {
            if ((form & bit) != 0) return dispatch<known | bit, 2 * bit>(form, lanes, hit);
        }
        return dispatch<known, 2 * bit>(form, lanes, hit);
    }
}

}  // namespace

DETOUR_VECTORISED std::size_t occupy(const Lanes& lanes, std::uint16_t* hit) noexcept {
    const auto bit = [](bool present, Form form) { return present ? unsigned{form} : 0U; };
    return dispatch(bit(lanes.peers != nullptr, masked) | bit(lanes.arrivals != nullptr, arrives) |
                        bit(lanes.port != nullptr, ported) | bit(lanes.stamps != nullptr, stamped) |
                        bit(lanes.is_near != nullptr, mixed) | bit(lanes.queued, queued),
                    lanes, hit);
}

DETOUR_VECTORISED void mark_near(const Rank* peers, const Rank* seats, Rank first, Rank per_node,
                                 std::size_t count, Mask* is_near) noexcept {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) {
        const Rank seat = peers[i] - first - static_cast<Rank>(i) + seats[i];
        is_near[i] = (~seat & (seat - per_node)) >> 63;
    }
}

DETOUR_VECTORISED void gather(const Picoseconds* times, Rank first, Rank known, const Rank* peers,
                              std::size_t count, Picoseconds* found) noexcept {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) {
        const Rank place = peers[i] - first;
        found[i] = static_cast<std::uint64_t>(place) < static_cast<std::uint64_t>(known)
                       ? times[place]
                       : 0;
    }
}

DETOUR_VECTORISED Picoseconds latest(const Picoseconds* clock, std::size_t count) noexcept {
    Picoseconds last = 0;
    for (std::size_t i = 0; i < count; ++i) last = std::max(last, clock[i]);
    return last;
}

DETOUR_VECTORISED void wait_for(const Picoseconds* times, Picoseconds* clock,
                                std::size_t count) noexcept {
    for (std::size_t i = 0; i < count; ++i) clock[i] = std::max(clock[i], times[i]);
}

const char* vector_instructions() {
#ifdef DETOUR_CLONES
    if (__builtin_cpu_supports("avx512f")) return "AVX-512";
    if (__builtin_cpu_supports("avx2")) return "AVX2";
#endif
    return "the compiler's baseline";
}

}  // namespace detour
