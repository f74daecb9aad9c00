// The events of Linux's osnoise tracer.

#include <array>

#include "noise-models/trace_kernel.hpp"

namespace detour::traces {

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
            if (has(line, "_noise:") || has(line, "sample_threshold:"))
                fail_event(lines, "osnoise event");
            std::string_view rest = event ? event->fields : "";
            const auto runtime = whole(next_word(rest));
            if (event && event->name.empty() && runtime && selection.takes(lines, event->cpu)) {
                periods.push_back(time);
                if (!overwritten) periods.push_back(time - (*runtime * microsecond));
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
