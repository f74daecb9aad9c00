#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace detour::reading {

/// A cause and a remedy, to which the reader's caller adds the place.
class Mistake : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

/// Says that the line does not have its format's form. The caller knows that form.
[[noreturn]] void damaged();

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_blank(char c) { return c <= ' ' && (c >= '\x1c' || (c >= '\t' && c <= '\r')); }

std::string_view stripped(std::string_view text);

/// Takes the digits at the start of the text off it.
std::string_view take_digits(std::string_view& text);

/// Whether it is one digit or more, and nothing else.
bool is_digits(std::string_view text);

/// A whole number of up to 30 digits. Addresses have no sign and times count from 1970, so 64 bits
/// would not do.
Wide whole(std::string_view text);

/// Those in a list with commas, which may be empty.
std::vector<Wide> wholes(std::string_view list);

Wide sum(Wide a, Wide b);
Wide product(Wide a, Wide b);
std::string written(Wide number);

/// The parts of a line. To ask for one that is not there shows that the line is damaged.
class Fields {
  public:
    void split(std::string_view text, char separator);
    void split_at_blanks(std::string_view text);

    /// A negative index counts from the end.
    std::string_view& operator[](std::int64_t index) {
        if (index < 0) index += size();
        if (index < 0 || index >= size()) damaged();
        return parts_[static_cast<std::size_t>(index)];
    }

    std::string_view take_first();
    std::string_view take_last();
    void add(std::string_view part) { parts_.push_back(part); }

    void require_size(std::int64_t count) const {
        if (size() != count) damaged();
    }

    [[nodiscard]] std::int64_t size() const { return std::ssize(parts_); }
    [[nodiscard]] auto begin() const { return parts_.begin(); }
    [[nodiscard]] auto end() const { return parts_.end(); }

  private:
    std::vector<std::string_view> parts_;
};

}  // namespace detour::reading
