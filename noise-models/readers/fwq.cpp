// The fixed work quantum benchmarks: fwq, fwq-th and fwq-mpi.

#include <map>
#include <utility>

#include "noise-models/readers/quanta.hpp"

namespace detour::traces {
namespace {

/// A thread of fwq-th or a process of fwq-mpi.
struct Worker {
    std::int64_t id = 0;
    std::optional<std::int64_t> cpu;
    std::int64_t line = 0;
    std::size_t first = 0;
    std::size_t count = 0;
};

std::optional<std::int64_t> worker_in(std::string_view line) {
    return whole(after(line, has(line, "thread ") ? "thread " : "process "));
}

/// `promised` is the number of samples that each should have, if the file says so.
Worker chosen(const Lines& lines, std::vector<Worker> workers, std::optional<std::int64_t> promised,
              const TraceOptions& options) {
    // On standard output each thread also announces itself as it starts, before any samples.
    const auto first = std::ranges::find_if(workers, [](auto& w) { return w.count > 0; });
    const std::vector<Worker> announced(workers.begin(), first);
    workers.erase(workers.begin(), first);
    for (const Worker& worker : announced) {
        if (std::ranges::find(workers, worker.id, &Worker::id) == workers.end())
            workers.push_back(worker);
    }
    for (const Worker& worker : workers) {
        if (promised && std::cmp_not_equal(worker.count, *promised)) {
            lines.fail_at(worker.line, "this thread or process has " +
                                           std::to_string(worker.count) + " of its " +
                                           std::to_string(*promised) +
                                           " samples, so the file is damaged or truncated. Copy it "
                                           "again, or remove the line that gives their number.");
        }
        if (worker.count == workers.front().count) continue;
        lines.fail_at(worker.line,
                      "this thread or process has another number of samples than the first, so "
                      "the file is damaged or truncated. Copy it again.");
    }
    const std::string by_number = "Choose a thread or rank by its number, from process=" +
                                  std::to_string(workers.front().id) + " to " +
                                  std::to_string(workers.back().id) + ".";
    if (!options.process.empty()) {
        std::erase_if(workers, [&](const Worker& w) { return w.id != whole(options.process); });
    }
    CpuFilter filter(options.cpu);
    const bool pinned = std::ranges::all_of(workers, [](auto& w) { return w.cpu.has_value(); });
    if (pinned) {
        std::erase_if(workers, [&](const Worker& w) { return !filter.takes(w.cpu.value_or(0)); });
        filter.require_one(lines);
    } else if (options.cpu) {
        lines.fail_file("it does not give one CPU for its samples. Leave cpu out.");
    }
    if (workers.empty()) lines.fail_file("it has no such thread or rank. " + by_number);
    if (workers.size() > 1) lines.fail_file("it holds several threads or ranks. " + by_number);
    return workers.front();
}

}  // namespace

std::vector<Detour> read_fwq(Lines lines, const TraceOptions& options) {
    Clock clock(lines, options);
    std::map<std::int64_t, std::int64_t> speeds;
    std::vector<Worker> workers;
    std::vector<Picoseconds> samples;
    std::optional<std::int64_t> promised;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (line.starts_with("number of samples per ")) {
            promised = whole(after(line, ":"));
        } else if (line.starts_with("speed") && has(line, "ghz ")) {
            const auto hertz = number(after(line, "ghz "), 1'000'000'000);
            if (!hertz || *hertz <= 0 || *hertz > second) fail_sample(lines, "a speed in GHz");
            speeds[worker_in(line).value_or(0)] = saturate(*hertz);
        } else if (has(line, " running on cpus ")) {
            workers.push_back({.id = worker_in(line).value_or(0),
                               .cpu = whole(after(line, "cpus ")),
                               .line = lines.place(),
                               .first = samples.size()});
        } else if (!is_remark(line, !samples.empty()) && !line.starts_with("process ")) {
            const auto sample = clock.read(line);
            if (!sample || *sample == 0) fail_sample(lines, "one quantum's time above 0");
            lines.require_room(samples.size());
            if (workers.empty()) workers.push_back({.cpu = {}, .line = lines.place()});
            samples.push_back(saturate(*sample));
            ++workers.back().count;
        }
    }
    if (samples.empty()) {
        lines.fail_file("there are no samples. Give the file that FWQ wrote, or run it with -s.");
    }
    const Worker worker = chosen(lines, std::move(workers), promised, options);
    const std::span own = std::span(samples).subspan(worker.first, worker.count);
    const bool only_rises = std::ranges::adjacent_find(own, std::greater_equal()) == own.end();
    if (own.size() < 2 || (own.size() > 8 && only_rises)) {
        lines.fail_file(
            "its one column is a single number or only rises, as FTQ's times do. Keep FTQ's "
            "NAME_times.dat beside its NAME_counts.dat, or give FWQ's samples in their order.");
    }
    // A number that has lost a digit would pass for the quickest quantum.
    if (own.back() < std::ranges::min(own.first(own.size() - 1)) / 5 && own.size() > 2) {
        lines.fail_file(
            "its last sample is under a fifth of every other, so the file breaks off there. Copy "
            "it again, or remove that line.");
    }
    const bool is_given = clock.unit || clock.frequency;
    if (const auto speed = speeds.find(worker.id); speed != speeds.end()) {
        if (is_given) lines.fail_file("it gives its clock's speed. Leave unit and frequency out.");
        clock.frequency = speed->second;
    } else if (!is_given) {
        lines.fail_file(
            "one column is read as FWQ's samples, and the file names no unit for them. For cycles "
            "give the clock's rate, such as frequency=\"2.1GHz\"; otherwise format=\"fwq\" and a "
            "unit. Detours need two columns, start and duration.");
    }
    const Wide quiet = clock.picoseconds(lines, std::ranges::min(own));
    Recording recording(lines);
    Wide now = 0;
    for (const Picoseconds sample : own) {
        const Wide length = clock.picoseconds(lines, sample);
        recording.add(now, now + length - quiet);
        now += length;
    }
    return std::move(recording).finish(0, now);
}

}  // namespace detour::traces
