#include "motifs/mpi/reading/fields.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace detour::reading {

void damaged() { throw std::invalid_argument("the line is damaged"); }

std::string_view stripped(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

std::string_view take_digits(std::string_view& text) {
    const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
    text.remove_prefix(digits.size());
    return digits;
}

bool is_digits(std::string_view text) { return !take_digits(text).empty() && text.empty(); }

Wide whole(std::string_view text) {
    constexpr Wide too_large = Wide{1'000'000'000'000'000} * 1'000'000'000'000'000;
    if (const auto usual = as_number<std::int64_t>(text)) return *usual;
    text = stripped(text);
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    if (text.empty()) damaged();
    Wide value = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (is_digit(text[i])) {
            value = (value * 10) + (text[i] - '0');
            if (value >= too_large) damaged();
        } else if (text[i] != '_' || i == 0 || i + 1 == text.size() || text[i - 1] == '_') {
            damaged();
        }
    }
    return negative ? -value : value;
}

std::vector<Wide> wholes(std::string_view list) {
    Fields parts;
    if (!list.empty()) parts.split(list, ',');
    std::vector<Wide> numbers;
    for (const std::string_view part : parts) numbers.push_back(whole(part));
    return numbers;
}

Wide sum(Wide a, Wide b) {
    if (__builtin_add_overflow(a, b, &a)) damaged();
    return a;
}

Wide product(Wide a, Wide b) {
    if (__builtin_mul_overflow(a, b, &a)) damaged();
    return a;
}

std::string written(Wide number) {
    const auto digit = static_cast<char>('0' + std::abs(static_cast<int>(number % 10)));
    if (number / 10 != 0) return written(number / 10) + digit;
    return std::string(number < 0 ? "-" : "") + digit;
}

void Fields::split(std::string_view text, char separator) {
    parts_.clear();
    for (std::size_t at = text.find(separator); at != text.npos; at = text.find(separator)) {
        parts_.push_back(text.substr(0, at));
        text.remove_prefix(at + 1);
    }
    parts_.push_back(text);
}

void Fields::split_at_blanks(std::string_view text) {
    parts_.clear();
    for (const char* at = text.begin(); at != text.end();) {
        const char* const first = at;
        while (at != text.end() && !is_blank(*at)) ++at;
        if (at != first) parts_.emplace_back(first, at);
        if (at != text.end()) ++at;
    }
}

std::string_view Fields::take_first() {
    const std::string_view first = (*this)[0];
    parts_.erase(parts_.begin());
    return first;
}

std::string_view Fields::take_last() {
    const std::string_view last = (*this)[-1];
    parts_.pop_back();
    return last;
}

}  // namespace detour::reading
