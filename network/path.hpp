#pragma once

#include <algorithm>
#include <vector>

#include "core/time.hpp"

namespace detour {

/// The terms of LogGOPS for one message, in picoseconds.
struct Terms {
    double latency = 0;
    double overhead = 0;
    double gap = 0;
    double wire = 0;  ///< xG
    double copy = 0;  ///< xO

    Terms operator+(const Terms& other) const {
        return {latency + other.latency, overhead + other.overhead, gap + other.gap,
                wire + other.wire, copy + other.copy};
    }
};

/// The bytes of a message after its first, which LogGOPS calls x.
inline double after_first(Bytes size) { return static_cast<double>(std::max<Bytes>(size - 1, 0)); }

/// The parameters of LogGOPS that hold for messages of one size.
struct SizeClass {
    Bytes size = 0;
    Picoseconds L = 0;
    Picoseconds o = 0;
    Picoseconds g = 0;
    double G = 0;  ///< Picoseconds per byte.
    double O = 0;

    [[nodiscard]] Terms at(Bytes bytes) const {
        const double x = after_first(bytes);
        return {static_cast<double>(L), static_cast<double>(o), static_cast<double>(g), x * G,
                x * O};
    }
};

/// Size classes, by rising size.
using Path = std::vector<SizeClass>;

/// Between two classes each term lies on a straight line. Beyond them the nearest class holds.
inline Terms terms_of(const Path& path, Bytes size) {
    if (path.empty()) return {};
    const auto above = std::ranges::upper_bound(path, size, {}, &SizeClass::size);
    if (above == path.begin()) return above->at(size);
    const SizeClass& below = *std::prev(above);
    if (above == path.end()) return below.at(size);
    const double part =
        static_cast<double>(size - below.size) / static_cast<double>(above->size - below.size);
    const auto line = [part, low = below.at(below.size),
                       high = above->at(above->size)](double Terms::* term) {
        return low.*term + (part * (high.*term - low.*term));
    };
    return {line(&Terms::latency), line(&Terms::overhead), line(&Terms::gap), line(&Terms::wire),
            line(&Terms::copy)};
}

}  // namespace detour
