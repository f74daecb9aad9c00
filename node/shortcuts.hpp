#pragma once

#include <vector>

#include "node/node_model.hpp"
#include "noise-models/windows.hpp"

namespace detour {

/// The windows and bookmarks of some cores. They only save time, so they keep to a budget of
/// memory: a very large machine gets shorter bookmarks, and then goes without.
class Shortcuts {
  public:
    Shortcuts(const NodeModel& model, Rank ranks, std::int64_t copies);

    /// Of one thread's core on each of so many ranks.
    static std::size_t bytes_a_core(const NodeModel& model, Rank ranks);

    /// Either may be null or empty.
    Window* windows(std::size_t core) {
        return windows_.empty() ? nullptr : &windows_[core * size_.windows];
    }
    std::span<Bookmark> marks(std::size_t core) {
        return marks_.some(core * size_.marks, size_.marks);
    }

  private:
    /// For each core.
    struct Size {
        std::size_t windows = 0;
        std::size_t marks = 0;
        std::size_t forks = 0;

        static Size affordable(const NodeModel& model, Rank ranks);
        [[nodiscard]] std::size_t bytes() const;
    };

    Size size_;
    std::vector<Window> windows_;
    Bookmarks marks_;
};

}  // namespace detour
