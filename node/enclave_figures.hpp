#pragma once

#include <algorithm>

#include "core/time.hpp"

namespace detour {

/// A weighted mean and a maximum of times.
struct Tally {
    double sum = 0;
    double weight = 0;
    Picoseconds max = 0;

    void add(Picoseconds value) { *this += {static_cast<double>(value), 1, value}; }

    Tally& operator+=(const Tally& other) {
        sum += other.sum;
        weight += other.weight;
        max = std::max(max, other.max);
        return *this;
    }
};

/// What the scheduler did for one enclave, on one core or summed over many.
struct EnclaveFigures {
    double ran = 0;
    double observed = 0;
    Tally latency;  ///< From a piece's release to its first moment on the core.
    Tally delay;    ///< From there to its end, less its duration.
    Tally backlog;  ///< Work released and not yet run, weighted by time.

    EnclaveFigures& operator+=(const EnclaveFigures& other) {
        ran += other.ran;
        observed += other.observed;
        latency += other.latency;
        delay += other.delay;
        backlog += other.backlog;
        return *this;
    }
};

}  // namespace detour
