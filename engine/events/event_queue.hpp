#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <queue>
#include <span>
#include <vector>

#include "core/time.hpp"

namespace detour {

struct Event {
    Picoseconds time;
    std::int64_t order;  ///< Breaks ties: what was queued first goes first.
    std::uint32_t op;
    std::int32_t rank;   ///< Whose operation it is; for an arrival, the sender.
    bool arrival;        ///< The message of a send, at its receiver.
    std::uint8_t tries;  ///< How often it has found its CPU or port taken.

    bool operator>(const Event& other) const {
        return time != other.time ? time > other.time : order > other.order;
    }
};

using EventHeap = std::priority_queue<Event, std::vector<Event>, std::greater<>>;

/// A radix heap: events sit in buckets by the highest bit in which their time differs from the
/// present, and only the nearest bucket is ever sorted. That reads memory in order, where a binary
/// heap of a million events misses the cache on most levels.
class EventQueue {
  public:
    [[nodiscard]] bool empty() const { return size_ == 0; }

    void push(const Event& event) {
        ++size_;
        if (event.time > horizon_) {
            buckets_[bucket_of(event.time)].push_back(event);
        } else if (event.time == horizon_ && (near_.empty() || event > near_.back())) {
            near_.push_back(event);
        } else {
            late_.push(event);
        }
    }

    Event pop() {
        --size_;
        if (next_ == near_.size() && late_.empty()) refill();
        if (next_ < near_.size() && (late_.empty() || late_.top() > near_[next_]))
            return near_[next_++];
        const Event event = late_.top();
        late_.pop();
        return event;
    }

    /// An event that will be popped soon, to prefetch for. May be null.
    [[nodiscard]] const Event* ahead(std::size_t by) const {
        return next_ + by < near_.size() ? &near_[next_ + by] : nullptr;
    }

  private:
    [[nodiscard]] std::size_t bucket_of(Picoseconds time) const {
        return std::bit_width(static_cast<std::uint64_t>(time ^ horizon_));
    }

    /// Takes enough events to prefetch for, if they are within a microsecond. Looking further would
    /// send those that come in between through `late_`.
    void refill() {
        near_.clear();
        next_ = 0;
        for (std::size_t i = 0; near_.empty() || (near_.size() < 256 && i <= 20);) {
            if (buckets_[i].empty()) {
                ++i;
            } else if (take_from(buckets_[i])) {
                i = 0;
            }
        }
    }

    /// Returns whether it dealt some of the bucket to lower ones.
    bool take_from(std::vector<Event>& bucket) {
        const std::ptrdiff_t before = std::ssize(near_);
        const auto [least, most] = std::ranges::minmax_element(bucket, {}, &Event::time);
        // A small bucket is cheaper to sort whole. Any horizon within it keeps the others' places.
        const bool whole = bucket.size() <= 64 || least->time == most->time;
        horizon_ = whole ? most->time : least->time;
        if (whole && before == 0) {
            near_.swap(bucket);
        } else {
            for (const Event& event : bucket) {
                (event.time <= horizon_ ? near_ : buckets_[bucket_of(event.time)]).push_back(event);
            }
            bucket.clear();
        }
        if (bucket.capacity() > 4096) bucket.shrink_to_fit();
        const auto earlier = [](const Event& a, const Event& b) { return b > a; };
        const std::span taken(near_.begin() + before, near_.end());
        if (!std::ranges::is_sorted(taken, earlier)) std::ranges::sort(taken, earlier);
        return !whole;
    }

    std::array<std::vector<Event>, 65> buckets_;
    Picoseconds horizon_ = 0;  ///< Events up to here are in `near_`, in order, or in `late_`.
    std::vector<Event> near_;
    std::size_t next_ = 0;
    EventHeap late_;
    std::size_t size_ = 0;
};

}  // namespace detour
