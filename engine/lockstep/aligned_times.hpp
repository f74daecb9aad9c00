#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/time.hpp"

namespace detour {

/// Times that begin with a cache line, so that no vector instruction has to touch two lines.
class AlignedTimes : public std::span<Picoseconds> {
  public:
    explicit AlignedTimes(std::size_t count) : room_(count + (line / sizeof(Picoseconds))) {
        void* first = room_.data();
        std::size_t bytes = room_.size() * sizeof(Picoseconds);
        std::align(line, count * sizeof(Picoseconds), first, bytes);
        span::operator=({static_cast<Picoseconds*>(first), count});
    }
    AlignedTimes(const AlignedTimes&) = delete;
    AlignedTimes& operator=(const AlignedTimes&) = delete;
    ~AlignedTimes() = default;

    /// In the same memory, which this gives up.
    std::vector<Picoseconds> take() {
        room_.erase(room_.begin(), room_.begin() + (data() - room_.data()));
        room_.resize(size());
        span::operator=({});
        return std::move(room_);
    }

  private:
    static constexpr std::size_t line = 64;

    std::vector<Picoseconds> room_;
};

}  // namespace detour
