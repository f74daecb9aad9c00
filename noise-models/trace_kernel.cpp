// A CPU's task switches, as ftrace, trace-cmd and perf print them.

#include "noise-models/trace_kernel.hpp"

namespace detour::traces {
namespace {

/// One side of a switch: "prev_comm=name prev_pid=7 prev_prio=120", or "name:7 [120]".
std::optional<Task> side(std::string_view text) {
    const std::size_t comm = text.find("_comm=");
    if (comm == absent) {
        const std::size_t priority = text.rfind(" [");
        if (priority == absent) return std::nullopt;
        return named_task(trimmed(text.substr(0, priority), " "));
    }
    const std::size_t at = text.rfind("_pid=");
    if (at == absent || at < comm + 11) return std::nullopt;
    std::string_view rest = text.substr(at + 5);
    const auto pid = whole(next_word(rest));
    if (!pid || rest.empty()) return std::nullopt;
    return Task{
        .name = trimmed(text.substr(comm + 6, at - comm - 11), " "), .pid = *pid, .group = {}};
}

/// The running thread's process, from ftrace's "name-7 (  5)" or perf's "name 5/7".
std::optional<std::int64_t> group_in(std::string_view task) {
    task = trimmed(task, " ");
    if (task.ends_with(')')) return whole(trimmed(task.substr(task.rfind('(') + 1), " )"));
    task = task.substr(task.rfind(' ') + 1);
    const std::size_t slash = task.find('/');
    if (slash == absent || !whole(task.substr(slash + 1))) return std::nullopt;
    return whole(task.substr(0, slash));
}

/// A row of timehist after its CPU: the task, and the third of its times.
std::optional<std::pair<Task, Wide>> ran(std::string_view row) {
    std::string_view rest = row;
    std::size_t name_ends = 0;
    int times = 0;
    std::optional<Wide> time;
    while (times < 3 && !rest.empty()) {
        const std::string_view word = next_word(rest);
        const bool decimal = word.size() > 4 && word.find_first_of(".,") == word.size() - 4;
        time = decimal ? number(word, second / 1000) : std::nullopt;
        times = time ? times + 1 : 0;
        if (!time) name_ends = row.size() - rest.size();
    }
    if (times < 3 || !time || *time < 0) return std::nullopt;
    std::string_view name = trimmed(row.substr(0, name_ends), " ");
    if (name.starts_with("s  ") || name.starts_with("i  ")) name = trimmed(name.substr(1), " ");
    const std::size_t open = name.rfind('[');
    if (open == absent) {
        if (!has(name, "<idle>") && !name.starts_with("swapper")) return std::nullopt;
        return std::pair(Task{}, *time);
    }
    const std::string_view ids = name.substr(open + 1, name.rfind(']') - open - 1);
    const std::size_t slash = ids.find('/');
    // A thread that has exited has the id -1.
    return std::pair(Task{.name = name.substr(0, open),
                          .pid = whole(ids.substr(0, slash)).value_or(-1),
                          .group = whole(ids.substr(slash + 1))},
                     *time);
}

}  // namespace

std::vector<Detour> read_switches(Lines lines, const TraceOptions& /*options*/,
                                  const TraceChoice& choice) {
    struct Switch {
        Wide time;
        std::int64_t from, to, line;
        bool ends_detour;
    };
    Selection selection(choice);
    std::vector<Switch> switches;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (line.starts_with('#')) continue;
        const auto event = event_in(line);
        if (!event || event->name != "sched_switch") {
            selection.losses.note(lines, line, event ? event->cpu : std::nullopt);
            if (!event && has(line, " ==> ")) fail_event(lines, "sched_switch event with its time");
            continue;
        }
        if (!selection.takes(lines, event->cpu)) continue;
        const std::size_t arrow = event->fields.find(" ==> ");
        auto from = side(event->fields.substr(0, arrow));
        const auto to = arrow == absent ? std::nullopt : side(event->fields.substr(arrow + 5));
        const bool counts_cycles = whole(event->time).has_value();
        const auto time = number(event->time, counts_cycles ? 1000 : second);
        if (!from || !to || !time) fail_event(lines, "sched_switch event");
        if (choice.frequency && !counts_cycles) {
            lines.fail("its times are seconds, so frequency has no meaning. Leave that out.");
        }
        from->group = group_in(event->task);
        lines.require_room(switches.size());
        switches.push_back(
            {.time = counts_cycles ? from_cycles(lines, *time, choice.frequency) : *time,
             .from = from->pid,
             .to = to->pid,
             .line = lines.place(),
             .ends_detour = selection.tasks.takes(*from)});
    }
    selection.check(lines);
    if (switches.size() < 2) {
        lines.fail_file(
            "it has fewer than two sched_switch events of this CPU. Record that event, or choose "
            "another cpu.");
    }
    selection.tasks.require_found(lines);
    put_in_order(switches, &Switch::time);
    Recording recording;
    for (std::size_t i = 1; i < switches.size(); ++i) {
        const Switch& before = switches[i - 1];
        const Switch& now = switches[i];
        if (before.to != now.from) {
            lines.fail_at(now.line, "pid " + std::to_string(now.from) +
                                        " leaves the CPU, but line " + std::to_string(before.line) +
                                        " gave it to pid " + std::to_string(before.to) +
                                        ", so a switch is missing or repeated. Cut the file, or "
                                        "record all tasks with a larger buffer.");
        }
        if (now.ends_detour) recording.add(lines, before.time, now.time);
    }
    return std::move(recording).finish(lines, switches.front().time, switches.back().time);
}

std::vector<Detour> read_timehist(Lines lines, const TraceOptions& /*options*/,
                                  const TraceChoice& choice) {
    struct Slice {
        Wide end, length;
        std::int64_t line;
        bool is_detour;
    };
    Selection selection(choice);
    std::vector<Slice> slices;
    while (lines.next()) {
        std::string_view line = lines.plain();
        if (line.starts_with('#') || has(line, "awakened: ") || has(line, "migrated: ")) continue;
        if (!is_timehist_row(line)) {
            selection.losses.note(lines, line, std::nullopt);
            if (has(line, " [0") && ran(line)) fail_event(lines, "row of perf sched timehist");
            continue;
        }
        const Wide end = number(next_word(line), second).value_or(0);
        if (!selection.takes(lines, whole(trimmed(next_word(line), "[]")))) continue;
        const auto row = ran(line);
        if (!row) fail_event(lines, "row of perf sched timehist");
        lines.require_room(slices.size());
        slices.push_back({.end = end,
                          .length = row->second,
                          .line = lines.place(),
                          .is_detour = selection.tasks.takes(row->first)});
    }
    selection.check(lines);
    if (slices.empty()) lines.fail_file("it has no rows. Give the output of perf sched timehist.");
    selection.tasks.require_found(lines);
    put_in_order(slices, &Slice::end);
    Recording recording;
    const Wide begin = slices.front().end - slices.front().length;
    Wide now = begin;
    for (const Slice& slice : slices) {
        // Times and run times are each cut to a microsecond.
        const Wide gap = slice.end - slice.length - now;
        if (gap < -2 * microsecond) {
            lines.fail_at(slice.line,
                          "this task starts before the one before it ends. Remove repeated rows, "
                          "or give one recording.");
        }
        if (slice.is_detour)
            recording.add(lines, gap > 2 * microsecond ? now + gap : now, slice.end);
        now = slice.end;
    }
    return std::move(recording).finish(lines, begin, now);
}

}  // namespace detour::traces
