#pragma once

#include "noise-models/readers/text.hpp"

// What the readers of the fixed work and fixed time quantum benchmarks share. Both tell how much
// time each quantum lost, and not when, so a quantum's loss is one detour at its start.

namespace detour::traces {

/// Samples are read in thousandths, of a cycle or of the unit, unless that is too coarse.
struct Clock {
    Clock(const Lines& lines, const TraceOptions& options)
        : unit(given_unit(options)), frequency(options.frequency) {
        if (unit && frequency) lines.fail_file(needless_frequency);
    }

    [[nodiscard]] std::optional<Wide> read(std::string_view field) const {
        // A comma or, between whole cycles, a point could only separate thousands.
        if (has(field, ",") || field.starts_with('-')) return std::nullopt;
        const auto time = number(field, unit.value_or(1000));
        if (time && !unit && has(field, ".") && !has(field, "e") &&
            (*time % 1000 != 0 || field.ends_with(".000")))
            return std::nullopt;
        return time;
    }

    [[nodiscard]] Wide picoseconds(const Lines& lines, Wide time) const {
        return unit ? time : from_cycles(lines, time, frequency);
    }

    std::optional<Picoseconds> unit;
    std::optional<std::int64_t> frequency;
};

/// Comments anywhere, and titles before the first sample.
inline bool is_remark(std::string_view line, bool in_rows) {
    if (line.empty()) return true;
    if (line.starts_with('#')) return !is_error_cell(line);
    if (in_rows || line == "nan" || line.starts_with('-')) return false;
    return std::ranges::count_if(line, [](char c) { return c >= 'a' && c <= 'z'; }) >= 3;
}

[[noreturn]] inline void fail_sample(const Lines& lines, const std::string& expected) {
    lines.fail_quoting(
        "is not " + expected +
        ", without thousands separators. Mend or remove the line; if the file breaks off "
        "here, copy it again.");
}

}  // namespace detour::traces
