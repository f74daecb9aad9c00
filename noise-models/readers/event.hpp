#pragma once

#include "noise-models/readers/tasks.hpp"

// The lines in which ftrace, trace-cmd and perf print the kernel's events. All text is as
// `Lines::plain` gives it.

namespace detour::traces {

inline constexpr Picoseconds microsecond = 1'000'000;

/// A line such as `task [cpu] flags time: name: fields`.
struct Event {
    std::string_view task;
    std::optional<std::int64_t> cpu;
    std::string_view time;
    Picoseconds unit = second;
    /// Without its system, such as "sched:". Empty for a tracer's own line.
    std::string_view name;
    std::string_view fields;
    bool names_system = false;

    /// Seconds are always printed with decimals.
    [[nodiscard]] bool counts_cycles() const { return unit == second && whole(time); }
};

std::optional<Event> event_in(std::string_view line);

/// The number after a key such as "pid=", as in "pid=26" or "pid=0x1a (26)".
std::optional<std::int64_t> field(std::string_view fields, std::string_view key);

/// "name:pid", where the name may hold colons too.
std::optional<Task> named_task(std::string_view text);

/// The running thread's process, from ftrace's "name-7 (  5)" or perf's "name 5/7".
std::optional<std::int64_t> group_in(std::string_view task);

bool is_noise_event(std::string_view name);
bool is_switch(std::string_view line);
bool is_timehist_row(std::string_view line);
bool is_from_hwlat(std::string_view line);
bool is_from_timerlat(std::string_view line);

}  // namespace detour::traces
