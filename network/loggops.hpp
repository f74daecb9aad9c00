#pragma once

#include <algorithm>
#include <vector>

#include "network/message_cost.hpp"

namespace detour {

struct LogGOPS {
    Picoseconds L = 0;
    Picoseconds o = 0;
    Picoseconds g = 0;
    double G = 0;  ///< Picoseconds per byte.
    double O = 0;
    Bytes S = 65535;
    std::vector<Picoseconds> extra_latencies;  ///< Each message takes one of these, at random.

    [[nodiscard]] bool is_large(Bytes size) const { return size > S; }

    [[nodiscard]] MessageCost cost(Bytes size) const {
        const auto x = static_cast<double>(std::max<Bytes>(size - 1, 0));
        const Picoseconds on_wire = round_time(x * G);
        const Picoseconds on_cpu = round_time(x * O);
        return {.overhead = o,
                .per_byte = on_cpu,
                .streaming = std::max(on_wire, on_cpu) - on_cpu,
                .gap = later(g, on_wire),
                .latency = L,
                .is_large = is_large(size)};
    }
};

}  // namespace detour
