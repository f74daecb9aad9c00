#pragma once

#include <string>
#include <vector>

#include "motifs/goal/goal.hpp"

namespace detour {

/// A rank's block mostly repeats the text of the one before it, with other peers and times. This
/// recognises that, so that its words and labels need not be read again. It knows no grammar: any
/// other difference, or a value out of range, leaves the block to the reader.
class GoalEcho {
  public:
    /// The digits of an operation's value, by their place in the block's text.
    struct Digits {
        std::uint32_t op;
        std::uint32_t begin;
        std::uint32_t end;
    };

    /// `text` runs from after the block's { to after its }, and `block` must stay where it is.
    void remember(std::string_view text, std::uint32_t line_ends, std::span<const Digits> digits,
                  const GoalBlock& block) {
        text_ = text;
        line_ends_ = line_ends;
        digits_.assign(digits.begin(), digits.end());
        values_.assign(block.values, block.values + block.count);
        block_ = block;
        block_.values = values_.data();
    }

    /// The length of the block that the text starts with, if that is an echo, or else 0.
    std::size_t hear(std::string_view text, Rank ranks) {
        const std::string_view known = text_;
        std::string_view rest = text;
        std::size_t done = 0;
        for (const auto& [op, begin, end] : digits_) {
            if (!rest.starts_with(known.substr(done, begin - done))) return 0;
            rest.remove_prefix(begin - done);
            done = end;
            std::int64_t value = 0;
            std::size_t count = 0;
            for (; count < std::min(rest.size(), most_digits) && is_digit(rest[count]); ++count)
                value = (value * 10) + (rest[count] - '0');
            rest.remove_prefix(count);
            const GoalBlock::Shared& shared = block_.shared[op];
            const bool is_calc = shared.kind == GoalOp::calc;
            if (count == 0 || value >= (is_calc ? std::int64_t{1} << 31 : ranks)) return 0;
            if (is_calc && shared.amount != 0) return 0;
            values_[op] = static_cast<std::int32_t>(value);
        }
        if (!rest.starts_with(known.substr(done))) return 0;
        return text.size() - rest.size() + known.size() - done;
    }

    /// The one that was last heard. Its values change with the next.
    [[nodiscard]] const GoalBlock& block() const { return block_; }
    [[nodiscard]] std::uint32_t line_ends() const { return line_ends_; }

  private:
    static constexpr std::size_t most_digits = 10;

    static bool is_digit(char c) { return c >= '0' && c <= '9'; }

    std::string text_;
    std::uint32_t line_ends_ = 0;
    std::vector<Digits> digits_;
    std::vector<std::int32_t> values_;
    GoalBlock block_;
};

}  // namespace detour
