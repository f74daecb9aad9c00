#pragma once

#include "noise-models/readers/event.hpp"

// What the readers of Linux's traces share: the choice of a CPU and of tasks.

namespace detour::traces {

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
    explicit Selection(const TraceOptions& options) : cpus(options.cpu), tasks(options) {}

    bool takes(const Lines& lines, std::optional<std::int64_t> of) {
        if (!of)
            lines.fail("the event names no CPU. Record all CPUs, as 'perf sched record' does.");
        if (!cpus.takes(*of)) return false;
        if (first_line == 0) first_line = lines.place();
        cpu = *of;
        return true;
    }

    /// Null if the task makes no detour. To the kernel, pid 0 is the idle task.
    TaskFilter::Account* account_of(const Task& task) {
        if (task.pid != 0) return tasks.takes(task);
        tasks.excludes(task);
        return nullptr;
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
    lines.fail_quoting("is no whole " + kind +
                       ". Mend or remove the line; if the file breaks off here, copy it again.");
}

}  // namespace detour::traces
