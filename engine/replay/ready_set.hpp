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

    /// Takes each place out and visits it. One that is added meanwhile may be left for the next
    /// sweep.
    template <class Visit>
    void sweep(Visit visit) {
        for (std::size_t group = 0; group < used_.size(); ++group) {
            take_each(used_[group], [&](std::size_t word) {
                const std::size_t first = ((group * bits) + word) * bits;
                take_each(words_[first / bits], [&](std::size_t place) { visit(first + place); });
            });
        }
    }

  private:
    using Word = std::uint64_t;
    static constexpr std::size_t bits = 64;

    static Word bit(std::size_t place) { return Word{1} << (place % bits); }

    template <class Visit>
    static void take_each(Word& word, Visit visit) {
        for (Word ahead = ~Word{0}; (word & ahead) != 0;) {
            const auto place = static_cast<std::size_t>(std::countr_zero(word & ahead));
            word &= ~bit(place);
            ahead = ~Word{1} << place;
            visit(place);
        }
    }

    std::vector<Word> words_;
    std::vector<Word> used_;  ///< Which words may have a bit set.
};

}  // namespace detour
