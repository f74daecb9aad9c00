// Where a core is in a random source's stream, so that its next question starts from there.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/prefetch.hpp"
#include "core/random.hpp"
#include "core/time.hpp"

namespace detour {

/// The gap between two releases that was last asked about, and the innermost of the halvings that
/// led to it. It only saves draws: no answer depends on it.
struct Bookmark {
    /// A block that was halved, with its time and work at the far end of the half not taken.
    struct Fork {
        Picoseconds time = 0;
        Picoseconds work = 0;
        RandomKey key;
    };

    Picoseconds start = 0;
    Picoseconds end = 0;
    Picoseconds work_before = 0;
    Picoseconds work_after = 0;
    Fork* forks = nullptr;    ///< From the innermost on.
    std::uint64_t turns = 0;  ///< A bit for each fork, set where the second half was taken.
    int known = 0;            ///< The forks in use,
    int room = 0;             ///< and the most that there can be.

    [[nodiscard]] bool holds(Picoseconds time) const { return start < time && time <= end; }

    /// Fetches the forks that a short move reads.
    void prefetch() const {
        for (int fork = 0; fork < std::min(room, 7); fork += 2) prefetch_line(&forks[fork]);
    }
};

/// Bookmarks with their forks. One with n forks spans 2^n gaps, and starts anew beyond those.
class Bookmarks {
  public:
    Bookmarks() = default;
    Bookmarks(std::size_t count, std::size_t forks) : marks_(count), forks_(count * forks) {
        for (std::size_t i = 0; i < count; ++i) {
            marks_[i].forks = std::span(forks_).subspan(i * forks).data();
            marks_[i].room = static_cast<int>(forks);
        }
    }
    Bookmarks(Bookmarks&&) = default;
    Bookmarks& operator=(Bookmarks&&) = default;
    ~Bookmarks() = default;

    /// So many from `first` on, or none if there are none at all.
    std::span<Bookmark> some(std::size_t first, std::size_t count) {
        return marks_.empty() ? std::span<Bookmark>() : std::span(marks_).subspan(first, count);
    }
    [[nodiscard]] bool empty() const { return marks_.empty(); }

    static constexpr std::size_t bytes_of_one(std::size_t forks) {
        return sizeof(Bookmark) + (forks * sizeof(Bookmark::Fork));
    }

  private:
    std::vector<Bookmark> marks_;
    std::vector<Bookmark::Fork> forks_;
};

}  // namespace detour
