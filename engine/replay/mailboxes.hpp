#pragma once

#include <unordered_map>

#include "engine/replay/roles.hpp"

namespace detour {

/// The times that some ranks have been told for waits that they have not passed yet: when a message
/// arrives, or when its receive was posted.
///
/// A rank's tickets rise, so the times for its next waits lie in a ring, where neither end has to
/// search. One for a wait further ahead is put aside. Speed depends on how little memory the rings
/// take, so they grow only when that happens often.
class Mailboxes {
  public:
    static constexpr Picoseconds none = -1;

    explicit Mailboxes(std::size_t count) : boxes_(count), cells_(count * size_, none) {}

    /// Tells whether it is for the next wait of the rank at that place.
    bool put(std::size_t place, Ticket ticket, Picoseconds time) {
        const Ticket ahead = ticket - boxes_[place].next;
        ++puts_;
        if (ahead < size_) [[likely]] {
            cell(place, ticket) = time;
        } else {
            put_aside(place, ticket, time);
        }
        return ahead == 0;
    }

    /// `none` if it has not come.
    Picoseconds take(std::size_t place, Ticket ticket) {
        Box& box = boxes_[place];
        Picoseconds time = std::exchange(cell(place, ticket), none);
        if (time == none && box.aside > 0) [[unlikely]]
            time = take_from_aside(place, ticket);
        box.next = time == none ? ticket : ticket + 1;
        return time;
    }

    [[nodiscard]] std::int64_t aside() const { return std::ssize(aside_); }

  private:
    struct Box {
        Ticket next = 0;  ///< The rank has passed all waits before this.
        std::uint32_t aside = 0;
    };

    Picoseconds& cell(std::size_t place, Ticket ticket) {
        return cells_[(place * size_) + (ticket & (size_ - 1))];
    }

    void put_aside(std::size_t place, Ticket ticket, Picoseconds time);
    Picoseconds take_from_aside(std::size_t place, Ticket ticket);
    void grow();

    Ticket size_ = 4;  ///< Of each ring: a power of two.
    std::vector<Box> boxes_;
    std::vector<Picoseconds> cells_;
    std::unordered_map<std::uint64_t, Picoseconds> aside_;
    // Since it was last asked whether to grow.
    std::size_t puts_ = 0;
    std::size_t puts_aside_ = 0;
};

}  // namespace detour
