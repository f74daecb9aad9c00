#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace detour {

std::string_view trimmed(std::string_view text, std::string_view padding = " \t\r");
std::string lower_case(std::string_view text);

/// The start of a user's text, for a message: printable ASCII alone, so that a binary file cannot
/// garble the message or the terminal.
std::string excerpt(std::string_view text);

/// The length of "ps", "ns", "us", "µs", "ms" or "s".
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
