#include "noise-models/readers/event.hpp"

namespace detour::traces {
namespace {

/// Takes the last word off the text.
std::string_view last_word(std::string_view& text) {
    text = text.substr(0, text.find_last_not_of(' ') + 1);
    const std::string_view word = text.substr(text.rfind(' ') + 1);
    text.remove_suffix(word.size());
    return word;
}

enum class Stamp : std::uint8_t { none, plain, verbose };

/// Reads a word that starts with a digit as the event's time, and takes what closes it off `rest`.
Stamp read_time(std::string_view word, std::string_view& rest, Event& event) {
    std::size_t digits = 0;
    while (digits < word.size() &&
           (is_digit(word[digits]) || word[digits] == '.' || word[digits] == ','))
        ++digits;
    const std::string_view tail = word.substr(digits);
    event.time = word.substr(0, digits);
    if (tail == ":") return Stamp::plain;
    std::string_view further = rest;
    const std::string_view next = next_word(further);
    // The latency format marks how long it is to the next event: "40us+:", or "40us :".
    if (tail.starts_with("us") && ((tail.size() <= 4 && tail.ends_with(':')) || next == ":")) {
        if (!tail.ends_with(':')) rest = further;
        event.unit = microsecond;
        return Stamp::plain;
    }
    // With the option verbose it is "0.040ms (+0.012ms):", or cycles without a unit.
    if ((tail == "ms" || tail.empty()) && next.starts_with("(+") && next.ends_with("):")) {
        rest = further;
        if (!tail.empty()) event.unit = 1000 * microsecond;
        return Stamp::verbose;
    }
    return Stamp::none;
}

/// The CPU of the layouts that put it in no brackets, from the text before the time.
std::optional<std::int64_t> bare_cpu(std::string_view head, bool from_perf) {
    const std::string_view word = last_word(head);
    const std::string_view task = last_word(head);
    const std::size_t flags = word.find_first_not_of("0123456789");
    // perf script -L has "name pid cpu".
    if (flags == absent) {
        const bool follows_pid = from_perf && whole(task.substr(task.find('/') + 1));
        return follows_pid ? whole(word) : std::nullopt;
    }
    // In the latency layout the CPU runs into the flags: "name-pid 5d..3".
    const bool follows_task = has(task, "-") && whole(task.substr(task.rfind('-') + 1));
    if (word.size() - flags < 4 || !(follows_task || has(word, "."))) return std::nullopt;
    return whole(word.substr(0, flags));
}

void read_name(std::string_view rest, Event& event) {
    event.fields = rest;
    std::string_view word = next_word(rest);
    if (word.starts_with("(+")) {  // trace-cmd report --ts-diff
        event.fields = rest;
        word = next_word(rest);
    }
    if (whole(word)) word = next_word(rest);  // perf's sampling period
    if (word.starts_with("prev_comm=")) {     // perf script -F without event
        event.name = "sched_switch";
        event.fields = {word.begin(), rest.end()};
    } else if (word.ends_with(':')) {
        word.remove_suffix(1);
        event.name = word.substr(word.rfind(':') + 1);
        event.names_system = event.name.size() < word.size();
        event.fields = trimmed(rest, " ");
    }
}

}  // namespace

std::optional<Event> event_in(std::string_view line) {
    Event event;
    std::string_view rest = line;
    std::string_view head;
    Stamp stamp = Stamp::none;
    while (stamp == Stamp::none) {
        std::string_view word = next_word(rest);
        if (word.empty()) return std::nullopt;
        head = line.substr(0, line.size() - rest.size() - word.size());
        if (const std::size_t close = word.front() == '[' ? word.find(']') : absent;
            close != absent) {
            event.cpu = whole(word.substr(1, close - 1));
            event.task = head;
            // trace-cmd report --raw-ts leaves no space before the time.
            word.remove_prefix(close + 1);
        } else if (head.empty()) {
            continue;
        }
        if (!word.empty() && is_digit(word.front())) stamp = read_time(word, rest, event);
    }
    read_name(rest, event);
    if (stamp == Stamp::verbose) {
        // The flags, the depth of pre-emption, an index and the clock stand after the CPU.
        for (int word = 0; word < 4; ++word) last_word(head);
        event.cpu = whole(last_word(head));
        event.task = {};
    } else if (!event.cpu) {
        event.cpu = bare_cpu(head, event.names_system);
        last_word(head);
        event.task = head;
    }
    return event;
}

std::optional<std::int64_t> field(std::string_view fields, std::string_view key) {
    const std::size_t at = fields.find(key);
    if (at == absent) return std::nullopt;
    fields.remove_prefix(at + key.size());
    const std::string_view value = next_word(fields);
    if (!value.starts_with("0x")) return whole(value);
    const std::string_view decimal = next_word(fields);
    return decimal.ends_with(')') ? whole(trimmed(decimal, "()")) : std::nullopt;
}

std::optional<Task> named_task(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    const auto pid = colon == absent ? std::nullopt : whole(text.substr(colon + 1));
    if (!pid) return std::nullopt;
    return Task{.name = trimmed(text.substr(0, colon), " "), .pid = *pid, .group = {}};
}

std::optional<std::int64_t> group_in(std::string_view task) {
    task = trimmed(task, " ");
    if (task.ends_with(')')) return whole(trimmed(task.substr(task.rfind('(') + 1), " )"));
    task = last_word(task);
    const std::size_t slash = task.find('/');
    if (slash == absent || !whole(task.substr(slash + 1))) return std::nullopt;
    return whole(task.substr(0, slash));
}

bool is_noise_event(std::string_view name) {
    return name == "sample_threshold" || name == "irq_noise" || name == "softirq_noise" ||
           name == "nmi_noise" || name == "thread_noise";
}

bool is_switch(std::string_view line) {
    return has(line, "prev_pid=") || (has(line, "] ") && has(line, " ==> "));
}

bool is_timehist_row(std::string_view line) {
    const std::string_view time = next_word(line);
    const std::string_view cpu = next_word(line);
    return cpu.starts_with('[') && cpu.ends_with(']') && whole(cpu.substr(1, cpu.size() - 2)) &&
           !whole(time) && number(time, 1) && !has(line, "sched:");
}

bool is_from_hwlat(std::string_view line) {
    return has(line, "tracer: hwlat") || has(line, "inner/outer(us)") ||
           has(line, "outer_duration=") || line.starts_with("hwlatdetect:") ||
           (has(line, "inner:") && has(line, "outer:"));
}

bool is_from_timerlat(std::string_view line) {
    return has(line, "tracer: timerlat") || has(line, "timer_latency");
}

}  // namespace detour::traces
