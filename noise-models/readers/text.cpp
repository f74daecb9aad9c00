#include "noise-models/readers/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/progress.hpp"

namespace detour::traces {
namespace {

constexpr std::size_t most_cpus = 65'536;

std::optional<Wide> any_number(std::string_view field, Picoseconds unit) {
    std::array<char, 64> digits{};
    field = trimmed(field, padding);
    if (field.size() > digits.size()) return std::nullopt;
    std::ranges::replace_copy(field, digits.begin(), ',', '.');
    return scaled_number({digits.data(), field.size()}, unit);
}

}  // namespace

std::string_view after(std::string_view line, std::string_view key) {
    const std::size_t at = line.find(key);
    if (at == absent) return {};
    line.remove_prefix(at + key.size());
    line = trimmed(line, padding);
    return trimmed(next_word(line), padding);
}

std::optional<std::int64_t> whole(std::string_view text) {
    if (text.empty() || !is_digit(text.front())) return std::nullopt;
    return as_number<std::int64_t>(text);
}

std::optional<Wide> number(std::string_view field, Picoseconds unit) {
    // The usual cell, such as "77.000125", needs only whole numbers.
    std::size_t at = 0;
    std::int64_t count = 0;
    for (const std::size_t end = std::min<std::size_t>(field.size(), 18);
         at < end && is_digit(field[at]); ++at)
        count = (10 * count) + (field[at] - '0');
    if (at == 0) return any_number(field, unit);
    const Wide integer = Wide{count} * unit;
    if (at == field.size()) return integer;
    if (field[at] != '.' || at + 1 == field.size()) return any_number(field, unit);
    Picoseconds decimals = 0;
    Picoseconds place = unit;
    for (const char digit : field.substr(at + 1)) {
        if (!is_digit(digit) || place % 10 != 0) return any_number(field, unit);
        place /= 10;
        decimals += (digit - '0') * place;
    }
    return integer + decimals;
}

Lines::Lines(std::string_view text, std::string name)
    : rest_(without_mark(text)), name_(std::move(name)), newline_(has(text, "\n") ? '\n' : '\r') {}

bool Lines::next() {
    if (rest_.empty()) return false;
    line_ = rest_.substr(0, rest_.find(newline_));
    rest_.remove_prefix(std::min(line_.size() + 1, rest_.size()));
    if (++place_ % 4096 == 0) stop_if_asked();
    return true;
}

std::string_view Lines::plain() {
    plain_ = line_;
    // Text copied from a web page has no-break spaces.
    for (std::size_t at = 0; (at = plain_.find("\xC2\xA0", at)) != absent; at += 2)
        plain_.replace(at, 2, "  ");
    for (char& c : plain_) c = c == '\t' ? ' ' : lower_case(c);
    return trimmed(plain_, padding);
}

void Lines::fail_at(std::int64_t place, const std::string& message) const {
    throw Error(name_ + ":" + std::to_string(place) + ": " + message);
}

void Lines::fail_file(const std::string& message) const { throw Error(name_ + ": " + message); }

void Lines::require_room(std::size_t held) const {
    if (std::cmp_greater_equal(held, most_detours)) {
        fail("there are more than 100,000,000 detours, samples or events. Cut the trace.");
    }
}

std::optional<Picoseconds> given_unit(const TraceOptions& options) {
    if (options.unit.empty()) return std::nullopt;
    const auto unit = time_unit(options.unit);
    require(unit.has_value(),
            "unit: " + excerpt(options.unit) + " is no unit of time. Use ps, ns, us, ms or s.");
    return unit;
}

Wide from_cycles(const Lines& lines, Wide thousandths, std::optional<std::int64_t> frequency) {
    if (!frequency) {
        lines.fail_file(
            "its times count cycles, and it does not say how fast. Give the rate of the clock "
            "that was read, such as frequency=\"2.1GHz\".");
    }
    return thousandths * (second / 1000) / *frequency;
}

bool CpuFilter::takes(std::int64_t cpu) {
    if (cpu != last_ && (seen_.size() < most_cpus || cpu == wanted_)) seen_.insert(cpu);
    last_ = cpu;
    return wanted_ ? cpu == *wanted_ : seen_.size() == 1;
}

void CpuFilter::require_one(const Lines& lines) const {
    if (seen_.empty() || (wanted_ ? seen_.contains(*wanted_) : seen_.size() == 1)) return;
    std::string list;
    for (auto cpu = seen_.begin(); cpu != seen_.end() && list.size() < 400; ++cpu) {
        const std::int64_t first = *cpu;
        auto last = cpu;
        while (std::next(last) != seen_.end() && *std::next(last) == *last + 1) ++last;
        list += (list.empty() ? "" : ", ") + std::to_string(first);
        if (*last - first < 8) continue;
        list += " to " + std::to_string(*last);
        cpu = last;
    }
    lines.fail_file((wanted_ ? "it has nothing of CPU " + std::to_string(*wanted_) + ", only of "
                             : std::string("it holds the CPUs ")) +
                    list + ". Choose one, such as cpu=" + std::to_string(*seen_.begin()) + ".");
}

void Recording::add(Wide start, Wide end) {
    if (end <= start) return;
    if (detours_.empty()) origin_ = start;
    if (end - origin_ > longest_period) lines_.fail_file(too_long);
    const Picoseconds from = saturate(start - origin_);
    const Picoseconds to = saturate(end - origin_);
    if (detours_.empty() || from > detours_.back().start + detours_.back().duration) {
        detours_.push_back({.start = from, .duration = to - from});
    } else {
        detours_.back().duration = std::max(detours_.back().duration, to - detours_.back().start);
    }
}

std::vector<Detour> Recording::finish(Wide begin, Wide end) && {
    if (end <= begin) lines_.fail_file("the recording takes no time. Record for longer.");
    if (end - begin > longest_period) lines_.fail_file(too_long);
    if (detours_.empty()) detours_.push_back({.start = 0, .duration = 0});
    if (end - begin > detours_.back().start + detours_.back().duration) {
        detours_.push_back({.start = saturate(end - begin), .duration = 0});
    }
    return std::move(detours_);
}

}  // namespace detour::traces
