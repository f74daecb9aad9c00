#include "noise-models/readers/file.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "noise-models/readers/event.hpp"

namespace detour {
namespace {

using namespace traces;

/// How far into a file its format must show.
constexpr std::int64_t lines_looked_at = 100'000;

struct Format {
    std::string_view name;
    Reader* read;
    std::string_view options;
};

constexpr std::string_view of_tables = "run unit cpu process exclude frequency";

constexpr auto formats = std::to_array<Format>({
    {.name = "netgauge", .read = read_table, .options = "run unit cpu frequency"},
    {.name = "csv", .read = read_table, .options = of_tables},
    {.name = "text", .read = read_table, .options = of_tables},
    {.name = "fwq", .read = read_fwq, .options = "unit cpu process frequency"},
    {.name = "ftq", .read = read_ftq, .options = "unit cpu process frequency"},
    {.name = "sysjitter", .read = read_sysjitter, .options = ""},
    {.name = "ftrace", .read = read_switches, .options = "cpu process exclude frequency"},
    {.name = "trace-cmd", .read = read_switches, .options = "cpu process exclude frequency"},
    {.name = "perf", .read = read_switches, .options = "cpu process exclude"},
    {.name = "timehist", .read = read_timehist, .options = "cpu process exclude"},
    {.name = "osnoise", .read = read_osnoise, .options = "cpu process exclude"},
});

/// The tracer that a line shows to have been on, or else the tool known so far.
std::string tool_after(std::string_view line, const std::string& tool) {
    if (is_from_hwlat(line)) return "hwlat";
    if (has(line, "tracer: osnoise") || is_from_timerlat(line)) return "osnoise";
    return line.starts_with("cpus=") ? "trace-cmd" : tool;
}

/// The tool that printed a file of kernel events, from its first event on.
std::string kernel_format(Lines& lines, std::string tool) {
    bool switches = false;
    for (bool more = true; more && lines.place() < lines_looked_at; more = lines.next()) {
        const std::string_view line = lines.plain();
        const auto event = event_in(line);
        if (!event) continue;
        if (is_noise_event(event->name)) return "osnoise";
        if (switches) continue;
        switches = event->name == "sched_switch";
        if (!switches) {
            tool = tool_after(line, tool);
        } else if (event->names_system) {
            tool = "perf";
        } else if (!has(event->fields, "prev_pid=")) {
            tool = "trace-cmd";
        } else if (tool != "trace-cmd") {
            tool = "ftrace";
        }
    }
    return tool;
}

/// A title may look like an event's start, but has no event's name or tracer's figures after it.
bool is_from_kernel(Event event) {
    if (event.name.empty()) return event.cpu && whole(next_word(event.fields));
    return event.cpu || event.names_system;
}

bool is_row_of_numbers(std::string_view line) {
    return is_digit(line.front()) && line.find_first_not_of("0123456789.e+-,;|\"' ") == absent;
}

/// Whether no row has a second column. A lone number may also be a table's title.
bool has_one_column(Lines& lines) {
    for (bool more = true; more && lines.place() < lines_looked_at; more = lines.next()) {
        const std::string_view line = lines.plain();
        if (has(line, "benchmark method")) return false;
        if (!line.empty() && is_digit(line.front()) && line.find_first_of(" ,;|") != absent)
            return false;
    }
    return true;
}

void append_exactly(std::string& text, Picoseconds time, Picoseconds unit) {
    std::array<char, 24> digits{};
    const auto print = [&](Picoseconds value) {
        return std::string_view(digits.begin(),
                                std::to_chars(digits.begin(), digits.end(), value).ptr);
    };
    text += print(time / unit);
    if (time % unit == 0) return;
    // Adding the unit keeps the leading zeros.
    const std::string_view decimals = print(unit + (time % unit)).substr(1);
    text += '.';
    text += decimals.substr(0, decimals.find_last_not_of('0') + 1);
}

}  // namespace

std::string trace_format(std::string_view text) {
    Lines lines(text, "");
    std::string tool = "ftrace";
    std::string table = "text";
    while (lines.next() && lines.place() < lines_looked_at) {
        if (lines.line().size() > 65'536) break;
        const std::string_view line = lines.plain();
        if (line.empty()) continue;
        if (has(line, "benchmark method")) return "netgauge";
        tool = tool_after(line, tool);
        if (line.starts_with('#')) {
            if (has(line, "ticks per ns") || has(line, "pwelch(")) return "ftq";
            if (has(line, "n_interruptions:")) return "sysjitter";
            continue;
        }
        if (line.starts_with("core_i:")) return "sysjitter";
        if (has(line, " running on cpus ")) return "fwq";
        if (const auto event = event_in(line); event && is_from_kernel(*event))
            return kernel_format(lines, tool);
        if (is_timehist_row(line)) return "timehist";
        if (is_switch(line)) return "ftrace";
        table = line.find_first_of(",;") == absent ? "text" : "csv";
        if (is_row_of_numbers(line)) return has_one_column(lines) ? "fwq" : table;
    }
    return tool == "hwlat" ? tool : table;
}

std::vector<Detour> parse_trace(std::string_view text, const TraceOptions& options) {
    const std::string name = options.format.empty() ? trace_format(text) : options.format;
    const Lines lines(text, options.name);
    if (name == "hwlat") {
        lines.fail_file(
            "it is from the hwlat tracer or hwlatdetect, which keep only the longest gap of each "
            "window and not when the others came, so most noise is missing. Record with the "
            "osnoise tracer, sysjitter or 'detour noise measure', which see those gaps too.");
    }
    const auto* format = std::ranges::find(formats, name, &Format::name);
    require(format != formats.end(),
            "format: there is no " + excerpt(name) + ". Leave it out to have it recognised.");
    const auto allow = [&](bool given, const std::string& option) {
        if (!given || has(format->options, option)) return;
        lines.fail_file("it is read as " + name + ", for which " + option +
                        " has no meaning. Leave that out, or give another format.");
    };
    allow(options.run.value_or(1) != 1, "run");
    allow(!options.unit.empty(), "unit");
    allow(!options.process.empty(), "process");
    allow(options.exclude && !options.exclude->empty(), "exclude");
    allow(options.frequency.has_value(), "frequency");
    if (name == "fwq" && options.format.empty() && !options.unit.empty()) {
        lines.fail_file(
            "it has one column, and detours need two: start and duration. For the times of fixed "
            "work quanta, give format=\"fwq\".");
    }
    std::vector<Detour> detours = format->read(lines, options);
    const bool has_only_threads = format->read == read_switches || format->read == read_timehist;
    if (has_only_threads && options.interrupts != nullptr)
        options.interrupts->assign(detours.size(), 0);
    return detours;
}

std::string trace_rows(std::span<const Picoseconds> pairs, Picoseconds unit, char separator) {
    std::string text;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        append_exactly(text, pairs[i], unit);
        text += i % 2 == 0 ? separator : '\n';
    }
    return text;
}

SourcePtr trace(std::span<const Detour> detours, std::span<const Picoseconds> interrupts) {
    require(!detours.empty(), "the trace has no detours. Give at least two.");
    const Picoseconds span = detours.back().start + detours.back().duration;
    require(span > 0, "the trace takes no time. Give at least two detours.");
    // A last row of no duration only marks where the trace ends.
    while (detours.back().start == span && detours.size() > 1) {
        detours = detours.first(detours.size() - 1);
    }
    return std::make_shared<Cycle>(detours, span, interrupts);
}

}  // namespace detour
