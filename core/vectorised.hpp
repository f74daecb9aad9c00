#pragma once

#include <cstdint>  // Defines __GLIBC__.

// One build runs on any x86-64: the loader picks among copies of a function for each instruction
// set.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define DETOUR_CLONES
#define DETOUR_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define DETOUR_VECTORISED
#endif

namespace detour {

// By value, since references to their arguments would keep a loop from vectorising.

[[gnu::always_inline]] inline std::int64_t larger(std::int64_t a, std::int64_t b) {
    return a < b ? b : a;
}
[[gnu::always_inline]] inline std::int64_t smaller(std::int64_t a, std::int64_t b) {
    return a < b ? a : b;
}

}  // namespace detour
