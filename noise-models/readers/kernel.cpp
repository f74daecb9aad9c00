// A CPU's task switches, as ftrace, trace-cmd and perf print them.

#include "noise-models/readers/kernel.hpp"

namespace detour::traces {
namespace {

/// One side of a switch in the short layout: "name:7 [120]", which more may follow.
std::optional<Task> short_side(std::string_view text) {
    for (std::size_t at = 0; (at = text.find('[', at)) != absent; ++at) {
        if (const auto task = named_task(trimmed(text.substr(0, at), " "))) return task;
    }
    return std::nullopt;
}

/// The task that leaves the CPU, and the one that gets it.
using Sides = std::pair<Task, Task>;

/// From named fields, which ftrace's option `fields` may reverse. A name may hold spaces, and ends
/// before the next key.
std::optional<Sides> named_sides(std::string_view fields) {
    Sides sides;
    std::string_view* name = nullptr;
    int found = 0;
    for (std::size_t at = 0;
         (found < 4 || name != nullptr) && (at = fields.find('=', at)) != absent; ++at) {
        std::size_t begin = at;
        while (begin > 0 && fields[begin - 1] != ' ') --begin;
        const std::string_view key = fields.substr(begin, at - begin);
        const std::string_view value = fields.substr(at + 1);
        if (!key.starts_with("prev_") && !key.starts_with("next_")) continue;
        if (name != nullptr)
            *name = trimmed({name->begin(), std::max(name->begin(), key.begin())}, " ");
        name = nullptr;
        Task& task = key.front() == 'p' ? sides.first : sides.second;
        if (key.ends_with("_comm")) {
            task.name = value;
            name = &task.name;
            ++found;
        } else if (key.ends_with("_pid")) {
            // A line that ends in a pid may have lost some of its digits.
            const auto pid = has(value, " ") ? field(value, "") : std::nullopt;
            if (!pid) return std::nullopt;
            task.pid = *pid;
            ++found;
        }
    }
    return found == 4 ? std::optional(sides) : std::nullopt;
}

std::optional<Sides> sides_in(std::string_view fields) {
    const std::size_t arrow = fields.starts_with("prev_comm=") ? absent : fields.find("==> ");
    if (arrow == absent) return named_sides(fields);
    const auto from = short_side(fields.substr(0, arrow));
    const auto to = short_side(fields.substr(arrow + 4));
    return from && to ? std::optional(Sides(*from, *to)) : std::nullopt;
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

std::vector<Detour> read_switches(Lines lines, const TraceOptions& options) {
    struct Switch {
        Wide time;
        std::int64_t from, to, line;
        TaskFilter::Account* account;  ///< Null unless it ends a detour.
    };
    Selection selection(lines, options);
    std::vector<Switch> switches;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (line.starts_with('#')) continue;
        const auto event = event_in(line);
        if (!event || event->name != "sched_switch") {
            selection.note_loss(line, event ? event->cpu : std::nullopt);
            if (!event && is_switch(line)) {
                lines.fail_quoting(
                    "is no whole sched_switch event with its task, CPU and time. Print "
                    "the trace with its default options, or mend or remove the line.");
            }
            continue;
        }
        const bool is_chosen = selection.takes(event->cpu);
        if (!is_chosen && !selection.tasks.seeks()) continue;
        auto tasks = sides_in(event->fields);
        if (tasks && selection.tasks.chooses()) tasks->first.group = group_in(event->task);
        if (tasks && selection.tasks.seeks()) {
            selection.tasks.excludes(tasks->first);
            selection.tasks.excludes(tasks->second);
        }
        if (!is_chosen) continue;
        const bool counts_cycles = event->counts_cycles();
        const auto time = number(event->time, counts_cycles ? 1000 : event->unit);
        if (!tasks || !time) fail_event(lines, "sched_switch event");
        if (options.frequency && !counts_cycles) lines.fail(needless_frequency);
        if (counts_cycles && !options.frequency) {
            lines.fail(
                "its times count cycles, and it does not say how fast. Give the rate of the clock "
                "that was read, such as frequency=\"2.1GHz\", or \"1GHz\" for the nanoseconds of "
                "trace-cmd report --raw-ts.");
        }
        lines.require_room(switches.size());
        switches.push_back(
            {.time = counts_cycles ? from_cycles(lines, *time, options.frequency) : *time,
             .from = tasks->first.pid,
             .to = tasks->second.pid,
             .line = lines.place(),
             .account = selection.account_of(tasks->first)});
    }
    selection.check();
    if (switches.size() < 2) {
        lines.fail_file(
            "it has fewer than two sched_switch events of this CPU. Record that event, or choose "
            "another cpu.");
    }
    selection.tasks.require_found(lines);
    put_in_order(switches, &Switch::time);
    Recording recording(lines);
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
        if (now.account == nullptr) continue;
        *now.account += now.time - before.time;
        recording.add(before.time, now.time);
    }
    auto detours = std::move(recording).finish(switches.front().time, switches.back().time);
    selection.tasks.require_noise(lines, detours);
    return detours;
}

std::vector<Detour> read_timehist(Lines lines, const TraceOptions& options) {
    struct Slice {
        Wide end, length;
        std::int64_t line;
        TaskFilter::Account* account;  ///< Null unless it is a detour.
    };
    Selection selection(lines, options);
    std::vector<Slice> slices;
    bool any_ran = false;
    while (lines.next()) {
        std::string_view line = lines.plain();
        if (line.starts_with('#') || has(line, "awakened: ") || has(line, "migrated: ")) continue;
        if (!is_timehist_row(line)) {
            selection.note_loss(line, std::nullopt);
            if (has(line, " [0") && ran(line)) fail_event(lines, "row of perf sched timehist");
            continue;
        }
        const Wide end = number(next_word(line), second).value_or(0);
        if (!selection.takes(whole(trimmed(next_word(line), "[]")))) {
            const auto row = selection.tasks.seeks() ? ran(line) : std::nullopt;
            if (row) selection.tasks.excludes(row->first);
            continue;
        }
        const auto row = ran(line);
        if (!row) fail_event(lines, "row of perf sched timehist");
        any_ran = any_ran || (row->first.pid != 0 && row->second > 0);
        lines.require_room(slices.size());
        slices.push_back({.end = end,
                          .length = row->second,
                          .line = lines.place(),
                          .account = selection.account_of(row->first)});
    }
    selection.check();
    if (slices.empty()) lines.fail_file("it has no rows. Give the output of perf sched timehist.");
    if (!any_ran) {
        lines.fail_file(
            "no task has a run time on this CPU, as happens with --idle-hist. Give the output of "
            "perf sched timehist without that option, or choose another cpu.");
    }
    selection.tasks.require_found(lines);
    put_in_order(slices, &Slice::end);
    Recording recording(lines);
    const Wide begin = slices.front().end - slices.front().length;
    Wide now = begin;
    for (const Slice& slice : slices) {
        // Times and run times are each cut to a microsecond.
        constexpr Wide slack = 2 * Wide{microsecond};
        const Wide gap = slice.end - slice.length - now;
        if (gap < -slack) {
            lines.fail_at(slice.line,
                          "this task starts before the one before it ends. Remove repeated rows, "
                          "or give one recording.");
        }
        if (slice.account != nullptr) {
            const Wide start = gap > slack ? now + gap : now;
            *slice.account += slice.end - start;
            recording.add(start, slice.end);
        }
        now = slice.end;
    }
    auto detours = std::move(recording).finish(begin, now);
    selection.tasks.require_noise(lines, detours);
    return detours;
}

}  // namespace detour::traces
