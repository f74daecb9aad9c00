#pragma once

#include "noise-models/readers/text.hpp"

namespace detour::traces {

/// Which of a table's columns hold the detours.
struct Header {
    struct Column {
        std::size_t index = 0;
        std::optional<Picoseconds> unit;
    };

    char separator = ' ';
    std::size_t width = 2;
    Column start;
    Column length{.index = 1, .unit = {}};
    bool length_is_end = false;
    std::optional<std::size_t> cpu;
    std::optional<std::size_t> task;  ///< A process's name, or its pid.
    std::optional<std::size_t> pid;
    bool ambiguous = false;  ///< Two columns could be the start, or the duration.
};

/// The header that a line in lower case is, if it names a start, and a duration or an end.
std::optional<Header> header_in(std::string_view line);

/// A line's cells without any quotes. Spaces do not cut a unit from its number or name.
void split(std::string_view line, char separator, std::vector<std::string_view>& cells);

/// A unit in lower case, short or spelt out; `cycles` for cycles.
std::optional<Picoseconds> unit_named(std::string_view name);

}  // namespace detour::traces
