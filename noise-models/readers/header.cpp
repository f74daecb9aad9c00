#include "noise-models/readers/header.hpp"

#include <algorithm>
#include <array>

#include "noise-models/readers/cells.hpp"

namespace detour::traces {
namespace {

enum class Role : std::uint8_t { start, moment, duration, end, cpu, task, pid, other };

struct Name {
    Role role = Role::other;
    std::optional<Picoseconds> unit;
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

Role role_of(std::string_view word) {
    if (word.ends_with("time") && word.size() > 4) word.remove_suffix(4);
    if (is_one_of(word, {"start", "starts", "begin", "tstart", "onset"})) return Role::start;
    if (is_one_of(word, {"duration", "durations", "dur", "length", "len", "elapsed"}))
        return Role::duration;
    if (is_one_of(word, {"end", "ends", "stop", "finish", "tend"})) return Role::end;
    if (is_one_of(word, {"time", "timestamp", "t", "ts", "offset"})) return Role::moment;
    return Role::other;
}

Name name_in(std::string_view cell) {
    std::string spaced(trimmed(cell, padding));
    const bool is_phrase = has(spaced, " ");
    std::ranges::replace_if(spaced, [](char c) { return is_among(c, "_-./[]():\t"); }, ' ');
    std::vector<std::string_view> words;
    for (std::string_view rest = trimmed(spaced); !rest.empty();) words.push_back(next_word(rest));
    Name name;
    if (words.size() > 1) name.unit = unit_named(words.back());
    if (name.unit) words.pop_back();
    if (!words.empty() && words.size() <= 2 && is_one_of(words.front(), {"cpu", "core"}) &&
        is_one_of(words.back(), {"cpu", "core", "id"}))
        return {.role = Role::cpu, .unit = {}};
    if (words.size() == 1 || (words.size() == 2 && is_one_of(words.back(), {"name", "id"}))) {
        if (is_one_of(words.front(), {"process", "task", "comm", "command"}))
            return {.role = words.back() == "id" ? Role::pid : Role::task, .unit = {}};
        if (words.front() == "pid") return {.role = Role::pid, .unit = {}};
    }
    for (const std::string_view word : words) {
        const Role role = role_of(word);
        // A remark such as "start of run 3" names no column.
        if (role == Role::other && is_phrase && !name.unit && !is_one_of(word, {"detour", "noise"}))
            return {};
        if (name.role == Role::other || (name.role == Role::moment && role != Role::other))
            name.role = role;
    }
    return name;
}

/// Whether a word only finishes the cell before it, as in "5 us" and "start time [ns]".
bool continues(std::string_view before, std::string_view word) {
    if (is_digit(word.front())) return false;
    const Role role = role_of(before);
    return unit_named(trimmed(lower_case(word), "[]()")) ||
           (word == "time" && (role == Role::start || role == Role::end || before == "elapsed"));
}

}  // namespace

std::optional<Picoseconds> unit_named(std::string_view name) {
    return is_one_of(name, {"cycles", "ticks"}) ? cycles : time_unit(name);
}

void split(std::string_view line, char separator, std::vector<std::string_view>& cells) {
    cells.clear();
    tables::split(line, separator, cells);
    std::size_t kept = 0;
    for (std::string_view cell : cells) {
        cell = trimmed(cell, " \t\r\"'");
        if (separator == ' ' && cell.empty()) continue;
        if (separator == ' ' && kept > 0 && continues(cells[kept - 1], cell)) {
            cells[kept - 1] = {cells[kept - 1].begin(), cell.end()};
        } else {
            cells[kept++] = cell;
        }
    }
    cells.resize(kept);
}

std::optional<Header> header_in(std::string_view line) {
    if (const std::string_view bare = trimmed(line); bare.starts_with('#')) {
        line = bare.substr(1);
        if (line.starts_with(' ')) line.remove_prefix(1);
    }
    std::vector<std::string_view> cells;
    for (const char separator : tables::separators) {
        split(line, separator, cells);
        while (!cells.empty() && cells.back().empty()) cells.pop_back();
        std::array<std::vector<Header::Column>, 8> found;
        for (std::size_t i = 0; i < cells.size(); ++i) {
            const Name name = name_in(cells[i]);
            found.at(static_cast<std::size_t>(name.role))
                .push_back({.index = i, .unit = name.unit});
        }
        const auto& [starts, moments, durations, ends, cpus, tasks, pids, others] = found;
        const auto& start = starts.empty() ? moments : starts;
        const auto& length = durations.empty() ? ends : durations;
        if (start.empty() || length.empty()) continue;
        const auto first_of = [](const std::vector<Header::Column>& columns) {
            return columns.empty() ? std::nullopt : std::optional(columns.front().index);
        };
        return Header{.separator = separator,
                      .width = cells.size(),
                      .start = start.front(),
                      .length = length.front(),
                      .length_is_end = durations.empty(),
                      .cpu = first_of(cpus),
                      .task = first_of(tasks),
                      .pid = first_of(pids),
                      .ambiguous = start.size() > 1 || length.size() > 1 || cpus.size() > 1};
    }
    return std::nullopt;
}

}  // namespace detour::traces
