#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace detour {

/// The places of the ranks that can go on. They take turns in rising order, over and over, which
/// walks through their memory from one end to the other.
class ReadySet {
  public:
    explicit ReadySet(std::size_t count)
        : words_((count / bits) + 1), used_((words_.size() / bits) + 1) {}

    void add(std::size_t place) {
        words_[place / bits] |= bit(place);
        used_[place / bits / bits] |= bit(place / bits);
    }

    [[nodiscard]] bool any() const {
        return std::ranges::any_of(used_, [](Word word) { return word != 0; });
    }

    /// Takes out the first after the one before, or returns `none`.
    std::size_t take() {
        Word ahead = words_[last_ / bits] & above(last_);
        std::size_t word = last_ / bits;
        if (ahead == 0) {
            word = used_word_after(word);
            if (word == none) return none;
            ahead = words_[word];
        }
        last_ = (word * bits) + lowest(ahead);
        words_[word] &= ~bit(last_);
        if (words_[word] == 0) used_[word / bits] &= ~bit(word);
        return last_;
    }

    /// Visits those that `take` gives next, as far as they share its last one's word.
    template <class Visit>
    void preview(Visit visit) const {
        for (Word ahead = words_[last_ / bits] & above(last_); ahead != 0; ahead &= ahead - 1)
            visit((last_ / bits * bits) + lowest(ahead));
    }

    static constexpr std::size_t none = SIZE_MAX;
    static constexpr std::size_t bits = 64;  ///< The places in a word.

  private:
    using Word = std::uint64_t;

    static Word bit(std::size_t place) { return Word{1} << (place % bits); }
    static Word above(std::size_t place) { return ~Word{1} << (place % bits); }
    static std::size_t lowest(Word word) {
        return static_cast<std::size_t>(std::countr_zero(word));
    }

    /// After the last word comes the first.
    [[nodiscard]] std::size_t used_word_after(std::size_t word) const {
        std::size_t group = word / bits;
        Word ahead = used_[group] & above(word);
        for (std::size_t left = used_.size(); ahead == 0; --left) {
            if (left == 0) return none;
            if (++group == used_.size()) group = 0;
            ahead = used_[group];
        }
        return (group * bits) + lowest(ahead);
    }

    std::vector<Word> words_;
    std::vector<Word> used_;  ///< Which words have a bit set.
    std::size_t last_ = 0;
};

}  // namespace detour
