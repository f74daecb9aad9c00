#include "noise-models/readers/cells.hpp"

#include "noise-models/readers/text.hpp"

namespace detour::tables {
namespace {

char other_than(char mark) { return mark == '.' ? ',' : '.'; }

/// A quote opens a cell, a value such as name="a b", or the rest after a doubled quote. Any other,
/// as in 5" disk, is a letter.
bool opens_quote(std::string_view before) {
    return trimmed(before).empty() || before.back() == '=' ||
           (before.back() == '"' && trimmed(before).starts_with('"'));
}

}  // namespace

void split(std::string_view line, char separator, std::vector<std::string_view>& cells) {
    bool quoted = false;
    std::size_t from = 0;
    for (std::size_t i = 0; i <= line.size(); ++i) {
        if (i < line.size()) {
            if (line[i] == '"') quoted = !quoted && opens_quote(line.substr(from, i - from));
            if (quoted || (line[i] != separator && (separator != ' ' || line[i] != '\t'))) continue;
        }
        const std::string_view cell = trimmed(line.substr(from, i - from));
        if (separator != ' ' || !cell.empty()) cells.push_back(cell);
        from = i + 1;
    }
}

std::string unquoted(std::string_view cell) {
    if (!cell.starts_with('"')) return std::string(cell);
    std::string text;
    std::size_t at = 1;
    for (; at < cell.size(); ++at) {
        if (cell[at] == '"') {
            ++at;
            if (!cell.substr(at).starts_with('"')) break;
        }
        text += cell[at];
    }
    return text.append(cell.substr(at));
}

bool is_grouped(std::string_view number, char separator) {
    if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
    const std::size_t whole = std::min(number.find(other_than(separator)), number.size());
    if (whole < 5 || whole % 4 == 0 || number.front() == '0') return false;
    for (std::size_t i = 0; i < number.size(); ++i) {
        const bool parts_groups = i < whole && (whole - i) % 4 == 0;
        if (parts_groups ? number[i] != separator : i != whole && !traces::is_digit(number[i]))
            return false;
    }
    return true;
}

std::optional<char> decimal_mark(std::string_view number) {
    const std::size_t last = number.find_last_of(".,");
    if (last == std::string_view::npos) return std::nullopt;
    if (!is_grouped(number, number[last])) return number[last];
    if (number.find(number[last]) == last) return std::nullopt;
    return other_than(number[last]);
}

}  // namespace detour::tables
