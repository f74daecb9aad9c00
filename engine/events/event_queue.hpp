#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "core/huge_pages.hpp"
#include "core/time.hpp"

namespace detour {

struct Event {
    /// The start of an operation, as in `GoalOp`, or the message of a send at its receiver.
    enum Kind : std::uint8_t { send, recv, calc, arrival };

    Picoseconds time;
    std::int64_t order;  ///< Breaks ties: what was queued first goes first.
    std::uint32_t op;
    std::int32_t rank;   ///< Whose operation it is; for an arrival, the sender.
    std::int32_t place;  ///< The rank at which it happens.
    Kind kind;
    std::uint8_t tries;  ///< How often it has found its CPU or port taken.

    [[nodiscard]] Event again(Picoseconds later, std::uint8_t tried) const {
        return {later, order, op, rank, place, kind, tried};
    }

    bool operator>(const Event& other) const {
        return time != other.time ? time > other.time : order > other.order;
    }
};

using EventHeap = std::priority_queue<Event, std::vector<Event>, std::greater<>>;

/// A radix heap: events sit in buckets by the highest digit in which their time differs from the
/// present, and by their own value of it. Only the nearest bucket is ever sorted. That reads memory
/// in order, where a binary heap of a million events misses the cache on most levels.
class EventQueue {
  public:
    [[nodiscard]] bool empty() const { return size_ == 0; }

    [[gnu::always_inline]] void push(const Event& event) {
        ++size_;
        if (event.time > horizon_) {
            put_off(event);
        } else if (event.time == horizon_ && (near_.empty() || event > near_.back())) {
            near_.emplace_back() = event;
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
    static constexpr std::size_t digit_bits = 6;
    static constexpr std::size_t digit_values = 1 << digit_bits;
    static constexpr std::size_t digits = 11;

    /// Buckets are lists of these. The one that was last emptied is filled next, from the cache.
    struct Page {
        std::array<Event, 128> events;
        Page* next;
    };

    struct Bucket {
        Page* first = nullptr;
        Page* last = nullptr;
        std::size_t size = 0;
        Picoseconds least = never;
        Picoseconds most = 0;
    };

    static constexpr std::size_t page_size = std::tuple_size_v<decltype(Page::events)>;

    [[gnu::always_inline]] void put_off(const Event& event) {
        const auto time = static_cast<std::uint64_t>(event.time);
        const std::uint64_t differing = time ^ static_cast<std::uint64_t>(horizon_);
        const auto digit = static_cast<std::size_t>(63 - std::countl_zero(differing)) / digit_bits;
        const std::size_t value = (time >> (digit * digit_bits)) % digit_values;
        filled_[digit] |= std::uint64_t{1} << value;
        Bucket& bucket = buckets_[digit][value];
        if (bucket.size % page_size == 0) {
            Page* page =
                spare_ != nullptr ? std::exchange(spare_, spare_->next) : &pages_.emplace_back();
            (bucket.size == 0 ? bucket.first : bucket.last->next) = page;
            bucket.last = page;
        }
        bucket.last->events[bucket.size++ % page_size] = event;
        bucket.least = std::min(bucket.least, event.time);
        bucket.most = std::max(bucket.most, event.time);
    }

    /// Takes enough events to prefetch for, if they are within a quarter of a microsecond. Looking
    /// further would send those that come in between through `late_`.
    void refill() {
        near_.clear();
        next_ = 0;
        for (std::size_t digit = 0; near_.empty() || (near_.size() < 512 && digit < 3);) {
            if (filled_[digit] == 0) {
                ++digit;
                continue;
            }
            const auto value = static_cast<std::size_t>(std::countr_zero(filled_[digit]));
            filled_[digit] &= filled_[digit] - 1;
            take(std::exchange(buckets_[digit][value], {}));
            digit = 0;
        }
    }

    /// Takes the earliest events of the nearest bucket, and deals the others to lower ones.
    void take(const Bucket& bucket) {
        const std::ptrdiff_t before = std::ssize(near_);
        // A small bucket is cheaper to sort whole. Any horizon within it keeps the others' places.
        horizon_ = bucket.size <= 32 ? bucket.most : bucket.least;
        Page* page = bucket.first;
        for (std::size_t done = 0; done < bucket.size; done += page_size) {
            const std::span events(page->events.data(), std::min(page_size, bucket.size - done));
            if (horizon_ == bucket.most) {
                near_.insert(near_.end(), events.begin(), events.end());
            } else {
                for (const Event& event : events)
                    event.time == horizon_ ? near_.push_back(event) : put_off(event);
            }
            Page* const next = std::exchange(page->next, spare_);
            spare_ = std::exchange(page, next);
        }
        sort({near_.begin() + before, near_.end()});
    }

    /// Events come in their order, but for those that had to try again. So it sets those aside,
    /// sorts them alone, and merges them back in.
    void sort(std::span<Event> events) {
        const auto earlier = [](const Event& a, const Event& b) { return b > a; };
        auto kept = std::ranges::is_sorted_until(events, earlier);
        if (kept == events.end()) return;
        aside_.clear();
        for (const Event& event : std::span(kept, events.end())) {
            if (event > kept[-1]) {
                *kept++ = event;
            } else {
                aside_.push_back(event);
            }
        }
        if (!std::ranges::is_sorted(aside_, earlier)) std::ranges::sort(aside_, earlier);
        for (auto to = events.end(); !aside_.empty(); aside_.pop_back()) {
            while (kept != events.begin() && kept[-1] > aside_.back()) *--to = *--kept;
            *--to = aside_.back();
        }
    }

    std::array<std::array<Bucket, digit_values>, digits> buckets_;
    std::array<std::uint64_t, digits> filled_{};  ///< A bit for each bucket that holds events.
    std::pmr::monotonic_buffer_resource memory_{huge_pages()};
    std::pmr::deque<Page> pages_{&memory_};
    Page* spare_ = nullptr;
    Picoseconds horizon_ = 0;  ///< Events up to here are in `near_`, in order, or in `late_`.
    std::vector<Event> near_;
    std::size_t next_ = 0;
    std::vector<Event> aside_;
    EventHeap late_;
    std::size_t size_ = 0;
};

}  // namespace detour
