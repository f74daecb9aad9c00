#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "noise-models/cycle.hpp"

namespace detour {

struct TraceOptions {
    std::string name;        ///< The file's name, for messages.
    std::optional<int> run;  ///< The run to take, from 1; all of them end to end if not given.
    std::string unit;        ///< The unit of times, where the file names none.
    std::string format;      ///< Recognised by content if empty.
    std::optional<std::int64_t> cpu;  ///< The CPU to take, of a file that has several.
    std::string process;              ///< A name or a pid, in place of everything that ran.
    /// Names or pids to leave out. An empty list takes even a process that fills the CPU.
    std::optional<std::vector<std::string>> exclude;
    std::optional<std::int64_t> frequency;  ///< Hz, for times in cycles.
    std::string counts_name;                ///< FTQ's counts file, if the text is its times file.
    std::string_view counts;
    /// If the file is a kernel's trace, this gets the part of each detour that no thread caused.
    std::vector<Picoseconds>* interrupts = nullptr;
};

/// A name that `TraceOptions::format` takes, or "hwlat", which is recognised only to be refused.
std::string trace_format(std::string_view text);

/// The detours of a file in order, the first one at time 0. A last one of no duration marks the
/// end of a recording that has quiet time at its ends.
std::vector<Detour> parse_trace(std::string_view text, const TraceOptions& options);

/// A line for each pair of start and duration, in as many decimals as make it exact.
std::string trace_rows(std::span<const Picoseconds> pairs, Picoseconds unit, char separator);

/// A source that plays the detours over and over, from the first start to the last end.
SourcePtr trace(std::span<const Detour> detours, std::span<const Picoseconds> interrupts = {});

}  // namespace detour
