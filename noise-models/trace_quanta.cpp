// The fixed work and fixed time quantum benchmarks. Both tell how much time each quantum lost,
// and not when, so a quantum's loss is one detour at its start.

#include <algorithm>
#include <map>

#include "noise-models/trace_text.hpp"

namespace detour::traces {
namespace {

/// Samples are read in thousandths, of a cycle or of the unit, unless that is too coarse.
class Clock {
  public:
    Clock(std::optional<Picoseconds> unit, std::optional<std::int64_t> frequency,
          const Lines& lines)
        : unit_(unit), frequency_(frequency) {
        if (unit && frequency) {
            lines.fail_file("its times have a unit, so frequency has no meaning. Leave that out.");
        }
    }

    [[nodiscard]] std::optional<Wide> read(std::string_view field) const {
        // A comma or, between whole cycles, a point could only separate thousands.
        if (has(field, ",") || field.starts_with('-')) return std::nullopt;
        const auto time = number(field, unit_.value_or(1000));
        if (time && !unit_ && has(field, ".") && !has(field, "e") &&
            (*time % 1000 != 0 || field.ends_with(".000")))
            return std::nullopt;
        return time;
    }

    [[nodiscard]] Wide picoseconds(const Lines& lines, Wide time) const {
        return unit_ ? time : from_cycles(lines, time, frequency_);
    }

  private:
    std::optional<Picoseconds> unit_;
    std::optional<std::int64_t> frequency_;
};

/// Comments anywhere, and titles before the first sample.
bool is_remark(std::string_view line, bool in_rows) {
    if (line.empty()) return true;
    if (line.starts_with('#')) return has(line, " ") || line.find_first_of("!?/") == absent;
    if (in_rows || line == "nan" || line.starts_with('-')) return false;
    return std::ranges::count_if(line, [](char c) { return c >= 'a' && c <= 'z'; }) >= 3;
}

[[noreturn]] void fail_sample(const Lines& lines, const std::string& expected) {
    lines.fail(excerpt(trimmed(lines.line())) + " is not " + expected +
               ", without thousands separators. Mend or remove the line; if the file breaks off "
               "here, copy it again.");
}

/// The word after `key`.
std::string_view after(std::string_view line, std::string_view key) {
    const std::size_t at = line.find(key);
    if (at == absent) return {};
    line.remove_prefix(at + key.size());
    return trimmed(next_word(line), padding);
}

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

Worker chosen(const Lines& lines, std::vector<Worker> workers, const TraceChoice& choice) {
    for (const Worker& worker : workers) {
        if (worker.count == workers.front().count) continue;
        lines.fail_at(worker.line,
                      "this thread or process has another number of samples than the first, so "
                      "the file is damaged or truncated. Copy it again.");
    }
    const std::string by_number = "Choose a thread or rank by its number, from process=" +
                                  std::to_string(workers.front().id) + " to " +
                                  std::to_string(workers.back().id) + ".";
    if (!choice.process.empty()) {
        std::erase_if(workers, [&](const Worker& w) { return w.id != whole(choice.process); });
    }
    CpuFilter filter(choice.cpu);
    const bool pinned = std::ranges::all_of(workers, [](auto& w) { return w.cpu.has_value(); });
    if (pinned) {
        std::erase_if(workers, [&](const Worker& w) { return !filter.takes(w.cpu.value_or(0)); });
        filter.require_one(lines);
    } else if (choice.cpu) {
        lines.fail_file("it does not give one CPU for its samples. Leave cpu out.");
    }
    if (workers.empty()) lines.fail_file("it has no such thread or rank. " + by_number);
    if (workers.size() > 1) lines.fail_file("it holds several threads or ranks. " + by_number);
    return workers.front();
}

struct Quantum {
    Wide start;
    std::int64_t count;
    std::int64_t line;
};

std::int64_t count_in(const Lines& lines, std::string_view field) {
    const auto count = number(field, 1000);
    if (!count || *count < 0 || *count % 1000 != 0 || has(field, ",") || field.ends_with(".000") ||
        *count > Wide{second} * 1000)
        fail_sample(lines, "a sample of FTQ, with a whole count");
    return saturate(*count / 1000);
}

void add_counts(const Lines& times, const TraceChoice& choice, std::vector<Quantum>& quanta) {
    Lines lines(choice.counts, choice.counts_name);
    std::size_t read = 0;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (is_remark(line, read > 0)) continue;
        const std::int64_t count = count_in(lines, line);
        if (read < quanta.size()) quanta[read].count = count;
        ++read;
    }
    if (read == quanta.size()) return;
    times.fail_file("it has " + std::to_string(quanta.size()) + " times, and " +
                    choice.counts_name + " has " + std::to_string(read) +
                    " counts. Copy both files of one run again.");
}

std::vector<Detour> losses(const Lines& lines, std::vector<Quantum> quanta, const Clock& clock) {
    if (quanta.size() < 2) lines.fail_file("it has fewer than two samples. Record for longer.");
    if (!std::ranges::is_sorted(quanta, {}, &Quantum::start)) {
        std::ranges::stable_sort(quanta, {}, &Quantum::start);
    }
    const Wide origin = quanta.front().start;
    for (Quantum& quantum : quanta)
        quantum.start = clock.picoseconds(lines, quantum.start - origin);
    const Wide end = quanta.back().start;
    if (end > longest_period) return Recording().finish(lines, 0, end);

    // The last quantum has no known end. Short ones are too coarse to set the pace.
    const std::span ended = std::span(quanta).first(quanta.size() - 1);
    const std::int64_t most = std::ranges::max(ended, {}, &Quantum::count).count;
    if (most == 0) lines.fail_file("every count is 0. Measure with longer quanta.");
    Wide best_length = end + 1;
    std::int64_t best_count = 0;
    for (std::size_t i = 0; i < ended.size(); ++i) {
        const Wide length = quanta[i + 1].start - quanta[i].start;
        if (length == 0 && quanta[i].count > 0) {
            lines.fail_at(quanta[i + 1].line, "this sample has the time of line " +
                                                  std::to_string(quanta[i].line) +
                                                  ". Give one run, with all digits of its times.");
        }
        if (2 * quanta[i].count > most && length * best_count < best_length * quanta[i].count) {
            best_length = length;
            best_count = quanta[i].count;
        }
    }
    Recording recording;
    for (std::size_t i = 0; i < ended.size(); ++i) {
        const Wide work = best_length * quanta[i].count / std::max<std::int64_t>(best_count, 1);
        recording.add(lines, quanta[i].start, quanta[i + 1].start - work);
    }
    return std::move(recording).finish(lines, 0, end);
}

}  // namespace

std::vector<Detour> read_fwq(Lines lines, const TraceOptions& options, const TraceChoice& choice) {
    const auto unit = given_unit(options);
    const Clock reading(unit, choice.frequency, lines);
    std::map<std::int64_t, std::int64_t> speeds;
    std::vector<Worker> workers;
    std::vector<Picoseconds> samples;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (line.starts_with("speed") && has(line, "ghz ")) {
            const auto hertz = number(after(line, "ghz "), 1'000'000'000);
            if (!hertz || *hertz <= 0 || *hertz > second) fail_sample(lines, "a speed in GHz");
            speeds[worker_in(line).value_or(0)] = saturate(*hertz);
        } else if (has(line, " running on cpus ")) {
            workers.push_back({.id = worker_in(line).value_or(0),
                               .cpu = whole(after(line, "cpus ")),
                               .line = lines.place(),
                               .first = samples.size()});
        } else if (!is_remark(line, !samples.empty()) && !line.starts_with("process ")) {
            const auto sample = reading.read(line);
            if (!sample || *sample == 0) fail_sample(lines, "one quantum's time above 0");
            lines.require_room(samples.size());
            if (workers.empty()) workers.push_back({.cpu = {}, .line = lines.place()});
            samples.push_back(saturate(*sample));
            ++workers.back().count;
        }
    }
    if (samples.empty()) lines.fail_file("there are no samples. Give the output of FWQ.");
    const Worker worker = chosen(lines, std::move(workers), choice);
    const std::span own = std::span(samples).subspan(worker.first, worker.count);
    const bool only_rises = std::ranges::adjacent_find(own, std::greater_equal()) == own.end();
    if (own.size() < 2 || (own.size() > 8 && only_rises)) {
        lines.fail_file(
            "its one column is a single number or only rises, as FTQ's times do. Keep FTQ's "
            "NAME_times.dat beside its NAME_counts.dat, or give FWQ's samples in their order.");
    }
    std::optional<std::int64_t> frequency = choice.frequency;
    if (const auto speed = speeds.find(worker.id); speed != speeds.end()) {
        if (unit || frequency) {
            lines.fail_file("it gives its clock's speed. Leave unit and frequency out.");
        }
        frequency = speed->second;
    } else if (!unit && !frequency) {
        lines.fail_file(
            "one column is read as FWQ's samples, and the file names no unit for them. For cycles "
            "give the clock's rate, such as frequency=\"2.1GHz\"; otherwise format=\"fwq\" and a "
            "unit. Detours need two columns, start and duration.");
    }
    const Clock clock(unit, frequency, lines);
    const Wide quiet = clock.picoseconds(lines, std::ranges::min(own));
    Recording recording;
    Wide now = 0;
    for (const Picoseconds sample : own) {
        const Wide length = clock.picoseconds(lines, sample);
        recording.add(lines, now, now + length - quiet);
        now += length;
    }
    return std::move(recording).finish(lines, 0, now);
}

std::vector<Detour> read_ftq(Lines lines, const TraceOptions& options, const TraceChoice& choice) {
    std::optional<Picoseconds> unit = given_unit(options);
    Clock clock(unit, choice.frequency, lines);
    const bool paired = !choice.counts_name.empty();
    std::optional<std::int64_t> cpu;
    std::vector<Quantum> quanta;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (has(line, "ticks per ns") || has(line, "pwelch(")) {
            if (!quanta.empty()) lines.fail("a second recording starts here. Give each a file.");
            if (unit.value_or(1000) != 1000) lines.fail("this FTQ writes ns. Leave unit out.");
            unit = 1000;
            clock = Clock(unit, choice.frequency, lines);
        }
        if (line.starts_with("# thread ")) cpu = whole(after(line, "core "));
        if (is_remark(line, !quanta.empty())) continue;
        const std::size_t cut = paired ? absent : line.find_first_of(padding);
        if (!paired && cut == absent) {
            fail_sample(lines, "a time and a count (or NAME_times.dat beside NAME_counts.dat)");
        }
        const auto start = clock.read(line.substr(0, cut));
        if (!start) fail_sample(lines, "a sample of FTQ");
        lines.require_room(quanta.size());
        quanta.push_back({.start = *start,
                          .count = paired ? 0 : count_in(lines, trimmed(line.substr(cut), padding)),
                          .line = lines.place()});
    }
    if (choice.cpu && choice.cpu != cpu) {
        lines.fail_file("FTQ writes a file for each CPU, and this one does not name CPU " +
                        std::to_string(*choice.cpu) + ". Leave cpu out.");
    }
    if (paired) add_counts(lines, choice, quanta);
    return losses(lines, std::move(quanta), clock);
}

}  // namespace detour::traces
