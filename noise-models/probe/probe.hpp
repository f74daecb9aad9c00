#pragma once

#include <csignal>
#include <cstdint>
#include <ctime>
#include <span>
#include <string>

namespace detour::probe {

using Nanoseconds = std::int64_t;
constexpr Nanoseconds second = 1'000'000'000;

/// The start of the memory shared with Python, whose `noise/_probe.py` lists the same fields.
/// Rows of integers follow it.
struct Header {
    Nanoseconds duration;    ///< When to stop, counted from the start.
    Nanoseconds quantum;     ///< Of FWQ and FTQ; in a replay, the time after which it repeats.
    Nanoseconds threshold;   ///< 0 asks for a multiple of `loop_time`, which is then put here.
    std::int64_t yields;     ///< Whether to leave the core to whoever else wants it.
    std::int64_t realtime;   ///< Whether that priority is asked for, and then whether it was given.
    Nanoseconds resolution;  ///< What the system claims for the clock.
    Nanoseconds loop_time;   ///< The least step seen between two readings of the clock.
    std::int64_t count;      ///< Rows written, or detours replayed.
    Nanoseconds span;        ///< How long it ran.
    Nanoseconds cpu_time;    ///< What a replay or a command used.
    std::int64_t holds;      ///< Whether to keep a command on the cores that it starts on.
    Nanoseconds strayed;     ///< At most how long its threads ran elsewhere, after a first return.
    Nanoseconds crowded;     ///< How long it had more threads running than cores.
    std::int64_t status;     ///< A command's exit status, or minus its signal.
    std::int64_t error;      ///< The errno with which a command failed to start.
};

/// What every mode is given.
struct Job {
    int control;  ///< A socket to the parent.
    Header& header;
    std::span<std::int64_t> rows;

    /// Tells the parent that all is prepared, and returns the start that it sets for all probes.
    [[nodiscard]] Nanoseconds agree_on_start() const;
};

/// Set by SIGINT, SIGTERM and SIGHUP.
extern volatile std::sig_atomic_t stopped;

inline Nanoseconds now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time{};
    clock_gettime(clock, &time);
    return (time.tv_sec * second) + time.tv_nsec;
}

/// Returns early if `stopped` is or gets set.
void sleep_until(Nanoseconds time);

/// Throws the present errno unless the call went well.
void check(bool went_well, const std::string& action);

void selfish(const Job& job);
void fixed_work(const Job& job);
void fixed_time(const Job& job);
void inject(const Job& job);
void supervise(const Job& job, char** command);

}  // namespace detour::probe
