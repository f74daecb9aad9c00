#pragma once

#include <span>
#include <vector>

namespace detour {

/// A priority queue that gives the least item first. Unlike the standard library's, it chooses
/// between children without a branch, and shows where its items lie so that they can be prefetched.
template <class Item>
class Heap {
  public:
    [[nodiscard]] bool empty() const { return items_.empty(); }
    [[nodiscard]] const Item& top() const { return items_.front(); }
    [[nodiscard]] std::span<const Item> items() const { return items_; }

    void push(Item item) {
        items_.push_back(item);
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

    std::vector<Item> items_;
};

}  // namespace detour
