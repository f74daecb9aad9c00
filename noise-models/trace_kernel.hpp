#pragma once

#include <algorithm>

#include "noise-models/trace_text.hpp"

// What the readers of Linux's traces share: the choice of a CPU and of tasks.

namespace detour::traces {

inline constexpr Wide microsecond = 1'000'000;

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

[[noreturn]] inline void fail_event(const Lines& lines, const std::string& kind) {
    lines.fail(excerpt(trimmed(lines.line())) + " is no whole " + kind +
               ". Mend or remove the line; if the file breaks off here, copy it again.");
}

template <class Row, class Key>
void put_in_order(std::vector<Row>& rows, Key key) {
    if (!std::ranges::is_sorted(rows, {}, key)) std::ranges::stable_sort(rows, {}, key);
}

/// "name:pid", where the name may hold colons too.
inline std::optional<Task> named_task(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    const auto pid = colon == absent ? std::nullopt : whole(text.substr(colon + 1));
    if (!pid) return std::nullopt;
    return Task{.name = trimmed(text.substr(0, colon), " "), .pid = *pid, .group = {}};
}

}  // namespace detour::traces
