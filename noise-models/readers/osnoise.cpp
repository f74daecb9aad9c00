// The events of Linux's osnoise tracer.

#include <array>

#include "noise-models/readers/kernel.hpp"

namespace detour::traces {
namespace {

struct Noise {
    Wide start, length;
    bool is_net;  ///< An event leaves out what nests in it, and a sample covers it.
    bool is_thread;
};

/// From "start 1.5 duration 7 ns", or the raw "start=1500000000 duration=7".
std::optional<Noise> noise_in(const Event& event) {
    const bool is_net = event.name != "sample_threshold";
    const bool is_thread = event.name == "thread_noise";
    const std::size_t at = event.fields.rfind("start ");
    if (at != absent) {
        std::string_view rest = event.fields.substr(at);
        std::array<std::string_view, 5> words;
        for (std::string_view& word : words) word = next_word(rest);
        const auto start = number(words[1], second);
        const auto length = whole(words[3]);
        const auto unit = time_unit(words[4]);
        if (start && length && unit)
            return Noise{.start = *start,
                         .length = Wide{*length} * *unit,
                         .is_net = is_net,
                         .is_thread = is_thread};
    }
    const auto start = field(event.fields, "start=");
    const auto length = field(event.fields, "duration=");
    if (!start || !length) return std::nullopt;
    return Noise{.start = Wide{*start} * 1000,
                 .length = Wide{*length} * 1000,
                 .is_net = is_net,
                 .is_thread = is_thread};
}

/// Whose `thread_noise` it is.
std::optional<Task> thread_in(const Event& event) {
    const std::string_view fields = event.fields;
    std::optional<Task> task;
    if (const auto pid = field(fields, "pid=")) {
        std::string_view name =
            fields.substr(std::min(fields.find("comm="), fields.size() - 5) + 5);
        name = name.substr(0, std::min(name.find(" start="), name.find(" pid=")));
        task = Task{.name = trimmed(name, " "), .pid = *pid, .group = {}};
    } else {
        task = named_task(trimmed(fields.substr(0, fields.rfind("start ")), " "));
    }
    if (task) task->group = group_in(event.task);
    return task;
}

/// How long the tracer watched before a summary line, in µs.
std::optional<std::int64_t> runtime_in(Event event) {
    if (event.name.empty()) return whole(next_word(event.fields));
    return event.name.starts_with("osnoise") ? field(event.fields, "runtime=") : std::nullopt;
}

/// Drops the samples in which an excluded thread ran. The other events within them remain.
void drop_samples(std::vector<Noise>& noises, std::vector<Wide> excluded) {
    if (excluded.empty()) return;
    std::ranges::sort(excluded);
    std::erase_if(noises, [&](const Noise& noise) {
        if (noise.is_net) return false;
        const auto within = std::ranges::lower_bound(excluded, noise.start);
        return within != excluded.end() && *within < noise.start + noise.length;
    });
}

/// A summary line's stretch, from when the tracer began to watch until it stopped.
struct Period {
    Wide begin, end;
};

/// Closes up the time in which the tracer slept, where `runtime_us` is under `period_us`. The
/// noises are in order.
void cut_sleeps(std::vector<Noise>& noises, Span& watched, std::vector<Period> periods) {
    put_in_order(periods, &Period::end);
    Wide cut = 0;
    auto noise = noises.begin();
    for (std::size_t i = 1; i < periods.size(); ++i) {
        const Wide asleep = periods[i - 1].end;
        const Wide awake = periods[i].begin;
        const Wide margin = (periods[i].end - awake) / 100;
        if (awake - asleep <= margin) continue;
        for (; noise != noises.end() && noise->start < asleep; ++noise) noise->start -= cut;
        // Noise in between shows that it was awake, and that a summary line is missing.
        if (noise == noises.end() || noise->start >= awake - margin) cut += awake - asleep;
    }
    for (; noise != noises.end(); ++noise) noise->start -= cut;
    if (cut == 0) return;
    // Beyond the outer periods, nothing tells a sleep from quiet.
    watched.begin = std::max(watched.begin, periods.front().begin);
    watched.end = periods.back().end - cut;
    std::erase_if(noises, [&](const Noise& one) {
        return one.start < watched.begin || one.start > watched.end;
    });
    put_in_order(noises, &Noise::start);
}

std::vector<Detour> added_up(const Lines& lines, std::span<const Noise> noises, Span watched) {
    Recording recording(lines);
    std::optional<Wide> busy_until;
    for (const Noise& noise : noises) {
        Wide end = noise.start + noise.length;
        // An inner event pushes the outer one's end.
        if (noise.is_net) {
            end = std::max(busy_until.value_or(noise.start), noise.start) + noise.length;
            busy_until = end;
        }
        recording.add(noise.start, end);
    }
    const Wide end = std::max(watched.end, busy_until.value_or(watched.end));
    return std::move(recording).finish(watched.begin, end);
}

/// For each detour: the interrupts in it, or all of it if no thread ran. Samples alone do not tell.
std::vector<Picoseconds> interrupts_in(std::span<const Detour> detours, std::vector<Noise> noises) {
    std::erase_if(noises, [](const Noise& noise) { return noise.length <= 0; });
    if (!noises.empty() && std::ranges::none_of(noises, &Noise::is_net)) return {};
    std::vector<Picoseconds> parts;
    auto noise = noises.begin();
    for (const auto& [start, duration] : detours) {
        Wide interrupts = 0;
        bool has_thread = false;
        for (; noise != noises.end() && noise->start - noises.front().start < start + duration;
             ++noise) {
            has_thread = has_thread || noise->is_thread;
            if (noise->is_net && !noise->is_thread) interrupts += noise->length;
        }
        parts.push_back(has_thread ? std::min(saturate(interrupts), duration) : duration);
    }
    return parts;
}

}  // namespace

std::vector<Detour> read_osnoise(Lines lines, const TraceOptions& options) {
    Selection selection(lines, options);
    TaskFilter& tasks = selection.tasks;
    std::vector<Noise> noises;
    std::vector<Wide> excluded;  // a moment within each run of an excluded thread
    Span events;
    std::vector<Period> periods;
    bool one_clock = true;
    bool overwritten = false;
    bool has_samples = false;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        const auto event = line.starts_with('#') ? std::nullopt : event_in(line);
        const Wide time = event ? number(event->time, event->unit).value_or(0) : 0;
        if (!event || !is_noise_event(event->name)) {
            if (is_from_timerlat(line)) {
                lines.fail(
                    "the timerlat tracer notes threads and softirqs only while they delay its "
                    "timer, so most noise is missing. Record with the osnoise tracer.");
            }
            if (const std::string_view counts = after(line, "entries-written: "); !counts.empty()) {
                const std::size_t slash = counts.find('/');
                overwritten = counts.substr(0, slash) != counts.substr(slash + 1);
            }
            if (line.starts_with('#')) continue;
            selection.note_loss(line, event ? event->cpu : std::nullopt);
            if (has(line, "_noise:") || has(line, "sample_threshold:"))
                fail_event(lines, "osnoise event");
            const auto runtime = event ? runtime_in(*event) : std::nullopt;
            if (event && runtime && selection.takes(event->cpu)) {
                lines.require_room(periods.size());
                periods.push_back({.begin = time - (Wide{*runtime} * microsecond), .end = time});
            }
            continue;
        }
        const bool is_thread = event->name == "thread_noise";
        if (!selection.takes(event->cpu)) {
            const auto task = is_thread && tasks.seeks() ? thread_in(*event) : std::nullopt;
            if (task) tasks.excludes(*task);
            continue;
        }
        const auto noise = noise_in(*event);
        if (!noise) fail_event(lines, "osnoise event");
        bool taken = options.process.empty();
        if (is_thread) {
            const auto task = thread_in(*event);
            if (!task) fail_event(lines, "osnoise event");
            TaskFilter::Account* account = selection.account_of(*task);
            taken = account != nullptr;
            if (taken) *account += noise->length;
            if (!taken && tasks.excludes(*task))
                excluded.push_back(noise->start + (noise->length / 2));
        }
        // A line's own time may count from another origin, or in cycles.
        const Wide lag = time - noise->start - noise->length;
        one_clock = one_clock && lag >= -second && lag <= second + noise->length;
        has_samples = has_samples || !noise->is_net;
        events.add(noise->start, noise->start + noise->length);
        lines.require_room(noises.size() + excluded.size());
        if (taken) noises.push_back(*noise);
    }
    if (events.empty && (!periods.empty() || selection.first_line == 0)) {
        if (periods.empty()) selection.cpus.require_one(lines);
        lines.fail_file(
            "it has no osnoise events of this CPU, and the tracer's summary lines hold no single "
            "detours. Record again after 'echo osnoise > set_event' in /sys/kernel/tracing.");
    }
    selection.check();
    tasks.require_found(lines);
    drop_samples(noises, std::move(excluded));
    put_in_order(noises, &Noise::start);
    if (one_clock) {
        // A buffer that ran over has lost the events at the start of its first period.
        for (const Period& period : periods)
            events.add(overwritten ? period.end : period.begin, period.end);
        cut_sleeps(noises, events, periods);
    }
    std::vector<Detour> detours = added_up(lines, noises, events);
    // Samples and summary lines come from the tracer's own thread, which never sleeps.
    tasks.require_noise(lines, detours, has_samples || !periods.empty() ? 1 : 0);
    if (options.interrupts != nullptr)
        *options.interrupts = interrupts_in(detours, std::move(noises));
    return detours;
}

}  // namespace detour::traces
