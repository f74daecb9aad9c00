#pragma once

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "noise-models/readers/file.hpp"

/// What the readers of the trace formats share.
namespace detour::traces {

inline constexpr std::size_t absent = std::string_view::npos;
inline constexpr std::string_view padding = " \t\r\"',;|";

/// The unit of times that count a clock's cycles.
inline constexpr Picoseconds cycles = 0;

// What several readers refuse.
inline constexpr auto too_long = "the trace is longer than 30 days. Check the unit, or cut it.";
inline constexpr auto second_recording = "a second recording starts here. Give each a file.";
inline constexpr auto needless_frequency =
    "its times have a unit, so frequency has no meaning. Leave that out.";

inline bool has(std::string_view text, std::string_view part) { return text.find(part) != absent; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// A spreadsheet's error cell, such as #REF!, is no comment.
inline bool is_error_cell(std::string_view cell) {
    return cell.starts_with('#') && !has(cell, " ") && cell.find_first_of("!?/") != absent;
}

/// Takes the first word off the text, which is too short for a call of memchr to pay.
inline std::string_view next_word(std::string_view& text) {
    while (text.starts_with(' ')) text.remove_prefix(1);
    const std::string_view word(text.begin(), std::ranges::find(text, ' '));
    text.remove_prefix(word.size());
    return word;
}

/// The word after `key`, or nothing.
std::string_view after(std::string_view line, std::string_view key);

/// Digits and nothing else.
std::optional<std::int64_t> whole(std::string_view text);

/// A number with a decimal point or comma, times `unit`.
std::optional<Wide> number(std::string_view field, Picoseconds unit);

template <class Rows, class Key>
void put_in_order(Rows& rows, Key key) {
    if (!std::ranges::is_sorted(rows, {}, key)) std::ranges::stable_sort(rows, {}, key);
}

/// A file's lines in turn, and the errors that name them.
class Lines {
  public:
    Lines(std::string_view text, std::string name);

    /// Moves to the next line, if there is one.
    bool next();
    [[nodiscard]] std::string_view line() const { return line_; }
    [[nodiscard]] std::int64_t place() const { return place_; }

    /// The line in lower case, with spaces for tabs and without padding. Valid until the next call.
    std::string_view plain();

    [[noreturn]] void fail(const std::string& message) const { fail_at(place_, message); }
    [[noreturn]] void fail_at(std::int64_t place, const std::string& message) const;
    [[noreturn]] void fail_file(const std::string& message) const;
    /// The message goes on from a quotation of the line.
    [[noreturn]] void fail_quoting(const std::string& message) const {
        fail(excerpt(trimmed(line_)) + " " + message);
    }

    /// Refuses one more row where `held` is the limit already.
    void require_room(std::size_t held) const;

  private:
    std::string_view rest_;
    std::string name_;
    char newline_;
    std::string_view line_;
    std::string plain_;
    std::int64_t place_ = 0;
};

std::optional<Picoseconds> given_unit(const TraceOptions& options);

/// Thousandths of a cycle in picoseconds. Rounding down keeps rows that touch from overlapping.
Wide from_cycles(const Lines& lines, Wide thousandths, std::optional<std::int64_t> frequency);

/// Picks one CPU's lines out of a file.
class CpuFilter {
  public:
    explicit CpuFilter(std::optional<std::int64_t> wanted) : wanted_(wanted) {}

    bool takes(std::int64_t cpu);

    /// At the file's end: refuses a CPU that it lacks, and several without a choice.
    void require_one(const Lines& lines) const;

  private:
    std::optional<std::int64_t> wanted_;
    std::optional<std::int64_t> last_;
    std::set<std::int64_t> seen_;
};

/// From the earliest start to the latest end of some stretches.
struct Span {
    void add(Wide from, Wide to) {
        begin = empty ? from : std::min(begin, from);
        end = empty ? to : std::max(end, to);
        empty = false;
    }

    Wide begin = 0, end = 0;
    bool empty = true;
};

/// Collects the detours of a recording whose ends are known.
class Recording {
  public:
    explicit Recording(const Lines& lines) : lines_(lines) {}

    /// In order of start. Stretches that touch or overlap become one detour.
    void add(Wide start, Wide end);

    /// A trace wraps around, so the quiet time before the first detour goes after the last.
    std::vector<Detour> finish(Wide begin, Wide end) &&;

  private:
    const Lines& lines_;
    Wide origin_ = 0;
    std::vector<Detour> detours_;
};

using Reader = std::vector<Detour>(Lines lines, const TraceOptions&);
Reader read_table, read_fwq, read_ftq, read_sysjitter, read_switches, read_timehist, read_osnoise;

}  // namespace detour::traces
