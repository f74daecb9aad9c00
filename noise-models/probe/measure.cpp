// The three benchmarks of section II of Hoefler, Schneider and Lumsdaine (SC 2010).

#include <sched.h>

#include <algorithm>
#include <limits>

#include "noise-models/probe/probe.hpp"

namespace detour::probe {
namespace {

/// The paper's factor, which leaves out the cache misses of the recording itself.
constexpr int loops_in_threshold = 9;
constexpr Nanoseconds calibration_time = 20'000'000;
constexpr Nanoseconds unknown = std::numeric_limits<Nanoseconds>::max();

/// One unit of work is a chain of multiplications in a register, so it needs no cache.
void work(std::int64_t units) {
    std::uint64_t value = 3;
    for (std::int64_t step = 0; step < 64 * units; ++step) {
        value *= value;
        asm volatile("" : "+r"(value));
    }
}

/// The least time, above 0, from one reading of the clock to the next with this work between.
Nanoseconds least_time(std::int64_t units) {
    Nanoseconds least = unknown;
    Nanoseconds last = now();
    for (const Nanoseconds end = last + calibration_time; last < end;) {
        work(units);
        const Nanoseconds time = now();
        if (time > last) least = std::min(least, time - last);
        last = time;
    }
    return least;
}

/// Calibrates, and returns at the agreed start.
Nanoseconds begin(const Job& job) {
    Header& header = job.header;
    timespec resolution{};
    clock_getres(CLOCK_MONOTONIC, &resolution);
    header.resolution = (resolution.tv_sec * second) + resolution.tv_nsec;
    header.loop_time = least_time(0);
    if (header.threshold == 0) header.threshold = loops_in_threshold * header.loop_time;
    const Nanoseconds start = job.agree_on_start();
    if (header.yields != 0) {
        const sched_param none{};
        check(sched_setscheduler(0, SCHED_IDLE, &none) == 0, "lower its priority");
    }
    // Spinning keeps the core out of its sleep states.
    while (!stopped && now() < start) {
    }
    return start;
}

void finish(const Job& job, std::size_t rows, Nanoseconds span) {
    job.header.count = static_cast<std::int64_t>(rows);
    job.header.span = span;
}

}  // namespace

/// A row is the start and the length of a pass through the loop that took over the threshold.
void selfish(const Job& job) {
    const Nanoseconds start = begin(job);
    const Nanoseconds end = start + job.header.duration;
    const Nanoseconds threshold = job.header.threshold;
    const std::span rows = job.rows;
    std::size_t used = 0;
    Nanoseconds last = start;
    // The clock is read once more after a stop, or a detour that lasts until then would be lost.
    // On a busy core, a probe at idle priority may get its first turn only then.
    for (bool goes_on = now() >= start; goes_on && last < end;) {
        goes_on = !stopped;
        const Nanoseconds time = now();
        if (time - last > threshold) [[unlikely]] {
            rows[used++] = last - start;
            rows[used++] = time - last;
            if (used == rows.size()) goes_on = false;
        }
        last = time;
    }
    finish(job, used / 2, last - start);
}

/// A row is the time that a quantum took, and its units of work. The quanta follow without a gap.
void fixed_work(const Job& job) {
    constexpr std::int64_t trial = 256;
    const auto units = std::max<std::int64_t>(1, job.header.quantum * trial / least_time(trial));
    const Nanoseconds start = begin(job);
    const Nanoseconds end = start + job.header.duration;
    std::size_t used = 0;
    Nanoseconds last = start;
    while (!stopped && last < end && used < job.rows.size()) {
        work(units);
        const Nanoseconds time = now();
        job.rows[used++] = time - last;
        job.rows[used++] = units;
        last = time;
    }
    finish(job, used / 2, last - start);
}

/// A row is the length of a quantum, and the units of work that ended in it. The quanta keep to
/// their grid, so those within a long detour have no work.
void fixed_time(const Job& job) {
    const Nanoseconds start = begin(job);
    const Nanoseconds quantum = job.header.quantum;
    const std::size_t most =
        std::min(job.rows.size(), 2 * static_cast<std::size_t>(job.header.duration / quantum));
    std::size_t used = 0;
    std::int64_t units = 0;
    Nanoseconds edge = start + quantum;
    for (bool goes_on = !stopped; goes_on && used < most; ++units) {
        goes_on = !stopped;
        work(1);
        for (const Nanoseconds time = now(); time >= edge && used < most; edge += quantum) {
            job.rows[used++] = quantum;
            job.rows[used++] = units;
            units = 0;
        }
    }
    finish(job, used / 2, edge - quantum - start);
}

}  // namespace detour::probe
