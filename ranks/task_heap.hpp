#pragma once

#include <algorithm>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <vector>

#include "core/prefetch.hpp"

namespace detour {

inline constexpr std::size_t cache_line = 64;

[[gnu::always_inline]] inline void prefetch_between(const void* begin, const void* end) {
    const auto* last = static_cast<const std::byte*>(end);
    for (const auto* at = static_cast<const std::byte*>(begin); at < last; at += cache_line)
        prefetch_line(at);
    // Steps from the middle of a line can pass over the last.
    if (begin != end) prefetch_line(last - 1);
}

/// A priority queue that gives the least item first. Unlike the standard library's, it chooses
/// between children without a branch, and can be prefetched.
template <class Item>
class Heap {
  public:
    explicit Heap(std::pmr::memory_resource* memory) : items_(memory) {}

    [[nodiscard]] bool empty() const { return items_.empty(); }
    [[nodiscard]] const Item& top() const { return items_.front(); }
    [[nodiscard]] std::size_t size() const { return items_.size(); }

    /// At most so many items from the top, roughly in order.
    [[nodiscard]] std::span<const Item> front(std::size_t most) const {
        return std::span(items_).first(std::min(size(), most));
    }

    /// So many lines of the cache from the top, and the end, where an item comes or goes.
    [[gnu::always_inline]] void prefetch(std::size_t lines) const {
        const Item* top = items_.data();
        prefetch_between(top, top + std::min(size(), lines * cache_line / sizeof(Item)));
        prefetch_line(top + size());
    }

    void push(Item item) {
        items_.emplace_back();
        rise(items_.size() - 1, item);
    }

    Item pop() {
        const Item least = top();
        const std::size_t last = items_.size() - 1;
        std::size_t hole = 0;
        for (std::size_t child = 1; child < last; child = (2 * hole) + 1) {
            child += static_cast<std::size_t>(items_[child + 1] < items_[child]);
            items_[hole] = items_[child];
            hole = child;
        }
        rise(hole, items_[last]);
        items_.pop_back();
        return least;
    }

  private:
    void rise(std::size_t hole, Item item) {
        for (; hole > 0 && item < items_[(hole - 1) / 2]; hole = (hole - 1) / 2)
            items_[hole] = items_[(hole - 1) / 2];
        items_[hole] = item;
    }

    std::pmr::vector<Item> items_;
};

}  // namespace detour
