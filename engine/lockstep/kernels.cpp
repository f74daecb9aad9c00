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

/// Up to 64 lanes from `first` on. Returns a bit for each that is hit.
template <bool masked, bool arrives, bool ported, bool stamped, bool mixed>
[[gnu::always_inline]] inline std::uint64_t step(const Lanes& lanes, std::size_t first,
                                                 std::size_t count) {
    const Lanes in = lanes;
    std::uint64_t hits = 0;
#pragma omp simd reduction(| : hits)
    for (std::size_t lane = 0; lane < count; ++lane) {
        const std::size_t i = first + lane;
        // All ones for a rank that takes part. Bit masks vectorise where branches would not.
        const Picoseconds active = masked ? ~(in.peers[i] >> 63) : -1;
        const Mask near = mixed ? in.is_near[i] : 0;
        Picoseconds start = in.clock[i];
        if constexpr (arrives) start = std::max(start, in.arrivals[i] & active);
        if constexpr (ported) {
            const Picoseconds port = in.port[i];
            start = std::max(start, port & active);
            in.port[i] = std::max(port, (start + pick(in.usual.gap, in.near.gap, near)) & active);
        }
        const Picoseconds end = start + (pick(in.usual.work, in.near.work, near) & active);
        hits |= static_cast<std::uint64_t>((end > in.free_until[i] ? 1 : 0) & active) << lane;
        if constexpr (stamped) in.stamps[i] = end + pick(in.usual.lead, in.near.lead, near);
        in.clock[i] = end + (pick(in.usual.after, in.near.after, near) & active);
    }
    return hits;
}

/// The same for a few lanes, one by one.
template <bool arrives, bool ported, bool stamped, bool mixed>
[[gnu::always_inline]] inline std::size_t step_listed(const Lanes& lanes, std::uint16_t* hit) {
    const Lanes in = lanes;
    std::size_t found = 0;
    for (const std::uint16_t i : in.only) {
        const Mask near = mixed ? in.is_near[i] : 0;
        Picoseconds start = in.clock[i];
        if constexpr (arrives) start = std::max(start, in.arrivals[i]);
        if constexpr (ported) {
            start = std::max(start, in.port[i]);
            in.port[i] = start + pick(in.usual.gap, in.near.gap, near);
        }
        const Picoseconds end = start + pick(in.usual.work, in.near.work, near);
        if (end > in.free_until[i]) hit[found++] = i;
        if constexpr (stamped) in.stamps[i] = end + pick(in.usual.lead, in.near.lead, near);
        in.clock[i] = end + pick(in.usual.after, in.near.after, near);
    }
    return found;
}

template <bool masked, bool... others>
[[gnu::always_inline]] inline std::size_t all_steps(const Lanes& lanes, std::uint16_t* hit) {
    if (!masked && !lanes.only.empty()) return step_listed<others...>(lanes, hit);
    std::size_t found = 0;
    for (std::size_t first = 0; first < lanes.count; first += word) {
        std::uint64_t hits =
            step<masked, others...>(lanes, first, std::min(word, lanes.count - first));
        for (; hits != 0; hits &= hits - 1) {
            const auto lane = static_cast<std::size_t>(std::countr_zero(hits));
            hit[found++] = static_cast<std::uint16_t>(first + lane);
        }
    }
    return found;
}

/// Turns which arrays are present into template arguments, one at a time.
template <bool... known>
[[gnu::always_inline]] inline std::size_t dispatch(const Lanes& lanes, std::uint16_t* hit) {
    constexpr std::size_t next = sizeof...(known);
    if constexpr (next == 5) {
        return all_steps<known...>(lanes, hit);
    } else {
        const bool present =
            (next == 0 && lanes.peers != nullptr) || (next == 1 && lanes.arrivals != nullptr) ||
            (next == 2 && lanes.port != nullptr) || (next == 3 && lanes.stamps != nullptr) ||
            (next == 4 && lanes.is_near != nullptr);
        return present ? dispatch<known..., true>(lanes, hit)
                       : dispatch<known..., false>(lanes, hit);
    }
}

}  // namespace

DETOUR_VECTORISED std::size_t occupy(const Lanes& lanes, std::uint16_t* hit) noexcept {
    return dispatch<>(lanes, hit);
}

DETOUR_VECTORISED void mark_near(const Rank* peers, const Rank* seats, Rank first, Rank per_node,
                                 std::size_t count, Mask* is_near) noexcept {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) {
        const Rank seat = peers[i] - first - static_cast<Rank>(i) + seats[i];
        is_near[i] = (~seat & (seat - per_node)) >> 63;
    }
}

DETOUR_VECTORISED void gather(const Picoseconds* times, const Rank* peers, std::size_t count,
                              Picoseconds* found) noexcept {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) found[i] = peers[i] < 0 ? 0 : times[peers[i]];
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
