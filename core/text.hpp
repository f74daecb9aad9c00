#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace detour {

// These three run several times for each line of a trace, so they are inlined and call no memchr.

inline bool is_among(char c, std::string_view set) {
    return std::ranges::find(set, c) != set.end();
}

inline char lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

inline std::string_view trimmed(std::string_view text, std::string_view padding = " \t\r") {
    while (!text.empty() && is_among(text.front(), padding)) text.remove_prefix(1);
    while (!text.empty() && is_among(text.back(), padding)) text.remove_suffix(1);
    return text;
}

std::string lower_case(std::string_view text);

/// Takes the text up to the first of the separators off it, and that separator.
std::string_view next_part(std::string_view& text, std::string_view separators);

/// The number that the whole text is, without blanks or a plus sign.
template <class Number>
std::optional<Number> as_number(std::string_view text) {
    Number value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// The start of a user's text, for a message: printable ASCII alone, so that a binary file cannot
/// garble the message or the terminal.
std::string excerpt(std::string_view text);

/// UTF-8 without the byte-order mark that some editors put first.
std::string_view without_mark(std::string_view text);

struct TimeUnit {
    Picoseconds length;
    std::vector<std::string_view> names;  ///< In lower case, the symbol first.
};

/// The units of time, for Python too, from the longest to the shortest.
const std::vector<TimeUnit>& time_units();

/// The length of a unit up to a second, such as "us" or "microseconds".
std::optional<Picoseconds> time_unit(std::string_view name);

/// A decimal number times `unit`, rounded to a whole number.
std::optional<Wide> scaled_number(std::string_view digits, std::int64_t unit);

/// A time with a unit, such as "2.5us". Only 0 needs none.
Picoseconds parse_time(std::string_view text);

/// A line such as "allreduce size=8 algorithm=ring".
class Arguments {
  public:
    explicit Arguments(std::string_view line);

    [[nodiscard]] const std::string& name() const { return name_; }

    std::string text(const std::string& key, const std::string& fallback);
    std::int64_t integer(const std::string& key, std::int64_t fallback);
    double real(const std::string& key, double fallback);
    Picoseconds time(const std::string& key, Picoseconds fallback);

    /// Whole numbers joined by "x", such as "8x8x4".
    std::vector<std::int64_t> integers(const std::string& key);

    /// Real numbers joined by commas.
    std::vector<double> reals(const std::string& key);

    /// Refuses any argument that nobody asked for.
    void require_all_read() const;

  private:
    std::string name_;
    std::map<std::string, std::string> unread_;
};

}  // namespace detour
