#include "engine/replay/mailboxes.hpp"

namespace detour {
namespace {

constexpr Ticket largest_ring = 128;
constexpr std::size_t often = 16;  ///< More than one in so many.

std::uint64_t name_of(std::size_t place, Ticket ticket) { return (place << 32) | ticket; }

}  // namespace

void Mailboxes::put_aside(std::size_t place, Ticket ticket, Picoseconds time) {
    aside_[name_of(place, ticket)] = time;
    ++boxes_[place].aside;
    if (++puts_aside_ < 64 + (boxes_.size() / often)) return;
    if (size_ < largest_ring && often * puts_aside_ > puts_) grow();
    puts_ = puts_aside_ = 0;
}

Picoseconds Mailboxes::take_from_aside(std::size_t place, Ticket ticket) {
    const auto found = aside_.extract(name_of(place, ticket));
    if (!found) return none;
    --boxes_[place].aside;
    return found.mapped();
}

void Mailboxes::grow() {
    const Ticket old_size = std::exchange(size_, 2 * size_);
    const auto old = std::exchange(cells_, std::vector<Picoseconds>(boxes_.size() * size_, none));
    for (std::size_t place = 0; place < boxes_.size(); ++place) {
        for (Ticket ticket = boxes_[place].next; ticket < boxes_[place].next + old_size; ++ticket)
            cell(place, ticket) = old[(place * old_size) + (ticket & (old_size - 1))];
    }
}

}  // namespace detour
