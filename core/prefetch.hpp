#pragma once

namespace detour {

/// Starts to fetch a cache line. GCC deletes a loop or a function that does nothing but its own
/// `__builtin_prefetch`, which the empty instruction prevents.
[[gnu::always_inline]] inline void prefetch_line(const void* address) {
    __builtin_prefetch(address);
    asm volatile("");
}

}  // namespace detour
