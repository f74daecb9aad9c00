#pragma once

#include "noise-models/readers/event.hpp"

// What the readers of Linux's traces share: the choice of a CPU and of tasks.

namespace detour::traces {

struct Selection {
    Selection(const Lines& its_lines, const TraceOptions& options)
        : lines(its_lines), cpus(options.cpu), tasks(options) {}

    bool takes(std::optional<std::int64_t> of) {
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

    /// Finds the notes that ftrace, trace-cmd and perf leave where their buffer ran over.
    void note_loss(std::string_view line, std::optional<std::int64_t> of) {
        if (!(has(line, "[lost ") || has(line, "events dropped]") || has(line, "events on cpu") ||
              has(line, "perf_record_lost")))
            return;
        if (const std::size_t at = line.find("cpu"); !of && at != absent) {
            std::string_view rest = trimmed(line.substr(at + 3), ": ");
            of = whole(next_word(rest));
        }
        losses.emplace_back(of, lines.place());
    }

    /// A loss before a CPU's first line only makes its recording start later.
    void check() const {
        cpus.require_one(lines);
        for (const auto& [lost_on, line] : losses) {
            if (lost_on.value_or(cpu) != cpu || line < first_line) continue;
            lines.fail_at(line,
                          "events were lost here. Cut the file, or record with a larger buffer.");
        }
    }

    const Lines& lines;
    CpuFilter cpus;
    TaskFilter tasks;
    std::vector<std::pair<std::optional<std::int64_t>, std::int64_t>> losses;  ///< CPU and line.
    std::int64_t cpu = 0;
    std::int64_t first_line = 0;
};

[[noreturn]] inline void fail_event(const Lines& lines, const std::string& kind) {
    lines.fail_quoting("is no whole " + kind +
                       ". Mend or remove the line; if the file breaks off here, copy it again.");
}

}  // namespace detour::traces
