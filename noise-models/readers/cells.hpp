#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// How any text table is cut into cells and writes its numbers: a trace, or one read from Python.
namespace detour::tables {

/// In the order in which they are tried. The space stands for any run of spaces and tabs.
inline constexpr std::string_view separators = "\t;|, ";

/// Appends the line's cells, without the blanks around them but still in their quotes.
void split(std::string_view line, char separator, std::vector<std::string_view>& cells);

/// What a cell says, if it is quoted as in CSV.
std::string unquoted(std::string_view cell);

/// Whether the separator, a point or a comma, stands where it would between thousands.
bool is_grouped(std::string_view number, char separator);

/// The mark that a number proves its table to use. "1,500" proves none, and "1,500,000" the point.
std::optional<char> decimal_mark(std::string_view number);

}  // namespace detour::tables
