#include "core/text.hpp"

#include <sstream>
#include <unordered_map>

namespace detour {
namespace {

template <class Number>
Number parse(std::string_view text, const std::string& key) {
    if (const auto value = as_number<Number>(text)) return *value;
    throw Error(key + ": " + excerpt(text) + " is not a number of the right kind. Correct it.");
}

template <class Number>
std::vector<Number> parse_list(std::string_view text, const char* separator,
                               const std::string& key) {
    std::vector<Number> values;
    while (!text.empty()) values.push_back(parse<Number>(next_part(text, separator), key));
    return values;
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = lower_case(c);
    return lower;
}

std::string_view next_part(std::string_view& text, std::string_view separators) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
}

std::string excerpt(std::string_view text) {
    std::string shown(text.substr(0, 60));
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
    std::ranges::replace_if(shown, [](unsigned char c) { return c > '~'; }, '?');
    return "'" + shown + (text.size() > shown.size() ? "...'" : "'");
}

std::string_view without_mark(std::string_view text) {
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

const std::vector<TimeUnit>& time_units() {
    static const std::vector<TimeUnit> units{
        {day, {"d"}},
        {hour, {"h", "hours"}},
        {60 * second, {"min", "minutes"}},
        {second, {"s", "sec", "secs", "second", "seconds"}},
        {1'000'000'000, {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
        // With the micro sign, and with the Greek letter that looks the same.
        {1'000'000,
         {"us", "usec", "usecs", "microsecond", "microseconds", "µs", "µsec", "µsecs", "μs", "μsec",
          "μsecs"}},
        {1000, {"ns", "nsec", "nsecs", "nanosecond", "nanoseconds"}},
        {1, {"ps", "psec", "psecs", "picosecond", "picoseconds"}},
    };
    return units;
}

std::optional<Picoseconds> time_unit(std::string_view name) {
    static const auto lengths = [] {
        std::unordered_map<std::string_view, Picoseconds> found;
        for (const auto& [length, names] : time_units()) {
            if (length > second) continue;
            for (const std::string_view each : names) found[each] = length;
        }
        return found;
    }();
    const auto found = lengths.find(name);
    return found == lengths.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Wide> scaled_number(std::string_view digits, std::int64_t unit) {
    if (digits.starts_with('+')) digits.remove_prefix(1);
    if (digits.empty()) return std::nullopt;
    // The whole part is read as an integer: a double would lose picoseconds after 2.5 hours.
    std::int64_t whole = 0;
    const auto integer = std::from_chars(digits.begin(), digits.end(), whole);
    const bool has_whole = integer.ec == std::errc();
    if (has_whole && integer.ptr == digits.end()) return Wide{whole} * unit;
    const bool plain = has_whole && digits.front() != '-' && *integer.ptr == '.' &&
                       integer.ptr + 1 != digits.end() &&
                       std::none_of(integer.ptr, digits.end(), [](char c) { return c > '9'; });
    double rest = 0;
    const auto real = std::from_chars(plain ? integer.ptr : digits.begin(), digits.end(), rest);
    if (real.ec != std::errc() || real.ptr != digits.end() || !(std::abs(rest) < 1e19)) {
        return std::nullopt;
    }
    return (plain ? Wide{whole} * unit : 0) +
           static_cast<Wide>(std::round(rest * static_cast<double>(unit)));
}

Picoseconds parse_time(std::string_view text) {
    text = trimmed(text);
    if (text == "0") return 0;
    const std::size_t digits = text.find_last_of("0123456789.") + 1;
    const auto unit = time_unit(lower_case(trimmed(text.substr(digits))));
    const auto time = scaled_number(text.substr(0, digits), unit.value_or(1));
    if (!unit || !time || *time < 0 || *time > time_limit) {
        throw Error(excerpt(text) +
                    " is no time from 0 to 106 days. Write a number and one of the units ps, ns, "
                    "us, ms or s, such as 10ms.");
    }
    return saturate(*time);
}

Arguments::Arguments(std::string_view line) {
    std::istringstream words{std::string(line)};
    words >> name_;
    name_ = lower_case(name_);
    for (std::string word; words >> word;) {
        const std::size_t equals = word.find('=');
        require(equals != std::string::npos,
                name_ + ": " + excerpt(word) + " has no value. Write name=value, without spaces.");
        unread_[lower_case(word.substr(0, equals))] = word.substr(equals + 1);
    }
}

std::string Arguments::text(const std::string& key, const std::string& fallback) {
    const auto entry = unread_.extract(key);
    return entry ? entry.mapped() : fallback;
}

std::int64_t Arguments::integer(const std::string& key, std::int64_t fallback) {
    return unread_.contains(key) ? parse<std::int64_t>(text(key, ""), key) : fallback;
}

double Arguments::real(const std::string& key, double fallback) {
    return unread_.contains(key) ? parse<double>(text(key, ""), key) : fallback;
}

Picoseconds Arguments::time(const std::string& key, Picoseconds fallback) {
    return unread_.contains(key) ? parse_time(text(key, "")) : fallback;
}

std::vector<std::int64_t> Arguments::integers(const std::string& key) {
    return parse_list<std::int64_t>(text(key, ""), "x", key);
}

std::vector<double> Arguments::reals(const std::string& key) {
    return parse_list<double>(text(key, ""), ",", key);
}

void Arguments::require_all_read() const {
    if (unread_.empty()) return;
    throw Error(name_ + ": it has no argument " + excerpt(unread_.begin()->first) +
                ". Check the spelling, or remove it.");
}

}  // namespace detour
