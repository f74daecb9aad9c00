// What Linux tells of a CPU: its task switches, and the events of the osnoise tracer.

#include <algorithm>
#include <array>

#include "noise-models/trace_text.hpp"

namespace detour::traces {
namespace {

constexpr Picoseconds microsecond = 1'000'000;

struct Task {
    std::string_view name;
    std::int64_t pid = 0;
    std::optional<std::int64_t> group;
};

/// Tells the tasks that count as detours: all but idle, or the one that was asked for.
class TaskFilter {
  public:
    explicit TaskFilter(const std::string& process)
        : wanted_(lower_case(process)), pid_(whole(process)) {}

    bool takes(const Task& task) {
        if (task.pid == 0) return false;
        if (wanted_.empty()) return true;
        // The kernel keeps 15 characters of a name.
        const bool taken = pid_ ? task.pid == *pid_ || task.group == pid_
                                : task.name == wanted_ || task.name == wanted_.substr(0, 15);
        found_ = found_ || taken;
        if (!found_ && others_.size() < 20) others_.insert(excerpt(task.name));
        return taken;
    }

    void require_found(const Lines& lines) const {
        if (wanted_.empty() || found_) return;
        std::string list;
        for (const std::string& name : others_) list += (list.empty() ? ", such as " : ", ") + name;
        lines.fail_file("no process " + excerpt(wanted_) +
                        " runs on this CPU. Choose another cpu, or a name or pid that does" + list +
                        ".");
    }

  private:
    std::string wanted_;
    std::optional<std::int64_t> pid_;
    bool found_ = false;
    std::set<std::string> others_;
};

/// Finds the notes that ftrace, trace-cmd and perf leave where their buffer ran over.
class Losses {
  public:
    void note(const Lines& lines, std::string_view line, std::optional<std::int64_t> cpu) {
        if (line.starts_with('#') || !(has(line, "[lost ") || has(line, "events dropped]") ||
                                       has(line, "events on cpu") || has(line, "perf_record_lost")))
            return;
        if (const std::size_t at = line.find("cpu"); !cpu && at != absent) {
            std::string_view rest = trimmed(line.substr(at + 3), ": ");
            cpu = whole(next_word(rest));
        }
        notes_.emplace_back(cpu, lines.place());
    }

    /// A loss before a CPU's first line only makes its recording start later.
    void require_none(const Lines& lines, std::int64_t cpu, std::int64_t first_line) const {
        for (const auto& [lost_on, line] : notes_) {
            if (lost_on.value_or(cpu) != cpu || line < first_line) continue;
            lines.fail_at(line,
                          "events were lost here. Cut the file, or record with a larger buffer.");
        }
    }

  private:
    std::vector<std::pair<std::optional<std::int64_t>, std::int64_t>> notes_;
};

/// The state that the three readers share.
struct Selection {
    explicit Selection(const TraceChoice& choice) : cpus(choice.cpu), tasks(choice.process) {}

    bool takes(const Lines& lines, std::optional<std::int64_t> of) {
        if (!of)
            lines.fail("the event names no CPU. Record all CPUs, as 'perf sched record' does.");
        if (!cpus.takes(*of)) return false;
        if (first_line == 0) first_line = lines.place();
        cpu = *of;
        return true;
    }

    void check(const Lines& lines) const {
        cpus.require_one(lines);
        losses.require_none(lines, cpu, first_line);
    }

    CpuFilter cpus;
    TaskFilter tasks;
    Losses losses;
    std::int64_t cpu = 0;
    std::int64_t first_line = 0;
};

[[noreturn]] void fail_event(const Lines& lines, const std::string& kind) {
    lines.fail(excerpt(trimmed(lines.line())) + " is no whole " + kind +
               ". Mend or remove the line; if the file breaks off here, copy it again.");
}

template <class Row, class Key>
void put_in_order(std::vector<Row>& rows, Key key) {
    if (!std::ranges::is_sorted(rows, {}, key)) std::ranges::stable_sort(rows, {}, key);
}

/// "name:pid", where the name may hold colons too.
std::optional<Task> named_task(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    const auto pid = colon == absent ? std::nullopt : whole(text.substr(colon + 1));
    if (!pid) return std::nullopt;
    return Task{.name = trimmed(text.substr(0, colon), " "), .pid = *pid, .group = {}};
}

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

std::vector<Detour> read_osnoise(Lines lines, const TraceOptions& /*options*/,
                                 const TraceChoice& choice) {
    struct Noise {
        Wide start, length;
        bool is_net;
    };
    Selection selection(choice);
    std::vector<Noise> noises;
    std::vector<Wide> moments;  // in which the CPU is known to have been watched
    std::vector<Wide> periods;
    bool one_clock = true;
    bool overwritten = false;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (const std::size_t at = line.find("entries-written: "); at != absent) {
            std::string_view rest = line.substr(at + 17);
            const std::string_view counts = next_word(rest);
            overwritten = counts.substr(0, counts.find('/')) != counts.substr(counts.find('/') + 1);
        }
        if (line.starts_with('#')) continue;
        const auto event = event_in(line);
        const Wide time = event ? number(event->time, second).value_or(0) : 0;
        if (!event || !is_noise_event(event->name)) {
            selection.losses.note(lines, line, event ? event->cpu : std::nullopt);
            if (!event && has(line, " duration ") &&
                (has(line, "_noise") || has(line, "_threshold")))
                fail_event(lines, "osnoise event");
            std::string_view rest = event ? event->fields : "";
            const auto runtime = whole(next_word(rest));
            if (event && event->name.empty() && runtime && selection.takes(lines, event->cpu)) {
                periods.push_back(time);
                if (!overwritten) periods.push_back(time - (Wide{*runtime} * microsecond));
            }
            continue;
        }
        if (!selection.takes(lines, event->cpu)) continue;
        const std::size_t at = event->fields.rfind("start ");
        std::string_view rest = event->fields.substr(std::min(at, event->fields.size()));
        std::array<std::string_view, 5> words;  // start 1.5 duration 7 ns
        for (std::string_view& word : words) word = next_word(rest);
        const auto start = number(words[1], second);
        const auto length = whole(words[3]);
        const auto unit = time_unit(words[4]);
        if (!start || !length || !unit) fail_event(lines, "osnoise event");
        const Noise noise{.start = *start,
                          .length = Wide{*length} * *unit,
                          .is_net = event->name != "sample_threshold"};
        bool taken = choice.process.empty();
        if (event->name == "thread_noise") {
            const auto task = named_task(trimmed(event->fields.substr(0, at), " "));
            if (!task) fail_event(lines, "osnoise event");
            taken = selection.tasks.takes(*task);
        } else if (const Wide lag = time - noise.start - noise.length;
                   lag > second || lag < -second) {
            one_clock = false;
        }
        moments.insert(moments.end(), {noise.start, noise.start + noise.length});
        moments = {std::ranges::min(moments), std::ranges::max(moments)};
        lines.require_room(noises.size());
        if (taken) noises.push_back(noise);
    }
    if (moments.empty() && (!periods.empty() || selection.first_line == 0)) {
        if (periods.empty()) selection.cpus.require_one(lines);
        lines.fail_file(
            "it has no osnoise events of this CPU, and the tracer's summary lines hold no single "
            "detours. Record again after 'echo osnoise > set_event' in /sys/kernel/tracing.");
    }
    selection.check(lines);
    selection.tasks.require_found(lines);
    if (one_clock) moments.insert(moments.end(), periods.begin(), periods.end());
    put_in_order(noises, &Noise::start);
    Recording recording;
    std::optional<Wide> busy_until;
    for (const Noise& noise : noises) {
        Wide end = noise.start + noise.length;
        // A net duration leaves out what nests in it, so an inner one pushes the outer one's end.
        if (noise.is_net) {
            end = std::max(busy_until.value_or(noise.start), noise.start) + noise.length;
            busy_until = end;
        }
        recording.add(lines, noise.start, end);
    }
    const auto [begin, end] = std::ranges::minmax(moments);
    return std::move(recording).finish(lines, begin, std::max(end, busy_until.value_or(end)));
}

}  // namespace detour::traces
