#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "core/progress.hpp"
#include "core/text.hpp"
#include "motifs/goal/goal.hpp"

namespace detour {

/// Cuts a GOAL file into words, and reads it a megabyte at a time.
class GoalLexer {
  public:
    GoalLexer(ByteSource source, std::string name)
        : source_(std::move(source)), name_(std::move(name)) {}

    /// Begins at line 1 with what the source gives next.
    void start() {
        at_ = end_;
        exhausted_ = false;
        line_ = 1;
        refill();
        at_ = without_mark({at_, end_}).data();
    }

    [[nodiscard]] std::uint32_t line() const { return line_; }
    [[nodiscard]] bool at_end() const { return at_ == end_ && exhausted_; }

    /// The line's next word, or one of "{}:". Empty at the line's end. Valid within the line.
    std::string_view word() {
        for (;;) {
            while (kind_of(*at_) == blank) ++at_;
            const char* first = at_;
            while (kind_of(*at_) == letter) ++at_;
            if (at_ != first) return {first, at_};
            if (kind_of(*at_) == newline) return {};
            if (*at_ == '#' || (*at_ == '/' && at_[1] == '/')) {
                while (kind_of(*at_) != newline) ++at_;
            } else if (*at_ == '/' && at_[1] == '*') {
                skip_comment();
            } else {
                return {at_++, 1};
            }
        }
    }

    /// Makes so many letters at the end of the last word the next word.
    void give_back(std::size_t letters) { at_ -= letters; }

    /// The whole lines that are at hand, from here on. They stay in place while `fills` is the
    /// same.
    [[nodiscard]] std::string_view ahead() const { return {at_, std::max(at_, lines_end_)}; }
    [[nodiscard]] std::uint64_t fills() const { return fills_; }

    /// Steps over some of `ahead`, to a place within a line.
    void skip(std::size_t letters, std::uint32_t line_ends) {
        at_ += letters;
        count_lines(line_ends);
    }

    /// Steps over the line's end.
    void next_line() {
        if (at_ != end_) at_ += *at_ == '\r' && at_[1] == '\n' ? 2 : 1;
        count_lines(1);
        if (at_ >= lines_end_) refill();
    }

    [[noreturn]] void fail(const std::string& message) const { fail_at(line_, message); }
    [[noreturn]] void fail_at(std::uint32_t line, const std::string& message) const {
        throw Error(name_ + ":" + std::to_string(line) + ": " + message);
    }

  private:
    enum Kind : std::uint8_t { letter, blank, newline, mark };
    static constexpr std::size_t capacity = 1 << 20;

    static Kind kind_of(char c) {
        static constexpr auto kinds = [] {
            std::array<Kind, 256> table{};
            for (const char each : std::string_view(" \t\f\v"))
                table[static_cast<unsigned char>(each)] = blank;
            for (const char each : std::string_view("{}:/#"))
                table[static_cast<unsigned char>(each)] = mark;
            table['\n'] = table['\r'] = newline;
            return table;
        }();
        return kinds[static_cast<unsigned char>(c)];
    }

    void count_lines(std::uint32_t more) {
        line_ += more;
        if (line_ < more) fail("there are too many lines. Split the schedule.");
    }

    void skip_comment() {
        const std::uint32_t opened = line_;
        for (at_ += 2; *at_ != '*' || at_[1] != '/';) {
            if (at_end()) fail_at(opened, "this comment is never closed. End it with */.");
            if (kind_of(*at_) == newline) {
                next_line();
            } else {
                ++at_;
            }
        }
        at_ += 2;
    }

    /// Afterwards the buffer holds whole lines up to `lines_end_`, and a newline after `end_`.
    void refill() {
        if (exhausted_) {
            at_ = std::min(at_, end_);
            return;
        }
        stop_if_asked();
        ++fills_;
        const auto kept = static_cast<std::size_t>(end_ - at_);
        std::memmove(buffer_.data(), at_, kept);
        const std::size_t size = kept + source_(std::span(buffer_).subspan(kept, capacity - kept));
        exhausted_ = size < capacity;
        at_ = buffer_.data();
        lines_end_ = end_ = at_ + size;
        buffer_[size] = '\n';
        buffer_[size + 1] = ' ';
        if (exhausted_) return;
        // Not the last byte, which may be the first half of a Windows line end.
        const std::size_t last = std::string_view(at_, size - 1).find_last_of("\r\n");
        if (last == std::string_view::npos) fail("the line is over a megabyte long. Break it up.");
        lines_end_ = at_ + last + 1;
    }

    ByteSource source_;
    std::string name_;
    std::vector<char> buffer_ = std::vector<char>(capacity + 2);
    const char* at_ = buffer_.data();
    const char* lines_end_ = at_;
    const char* end_ = at_;
    bool exhausted_ = false;
    std::uint32_t line_ = 1;
    std::uint64_t fills_ = 0;
};

}  // namespace detour
