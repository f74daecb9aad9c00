#pragma once

#include <algorithm>
#include <array>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "core/time.hpp"

namespace detour {

/// The earliest of a fixed number of times, any of which can change. All are `never` at first.
class Tournament {
  public:
    explicit Tournament(std::size_t count) {
        do {
            count = (count + width - 1) / width;
            rounds_.emplace_back(std::max<std::size_t>(count, 1));
        } while (count > 1);
    }

    [[nodiscard]] Picoseconds time() const { return earliest_; }

    /// The lowest number that has that time.
    [[nodiscard]] std::size_t winner() const {
        std::size_t number = 0;
        for (const std::vector<Heat>& round : std::views::reverse(rounds_)) {
            const auto& times = round[number].times;
            number = (width * number) +
                     static_cast<std::size_t>(std::ranges::find(times, earliest_) - times.begin());
        }
        return number;
    }

    /// The numbers whose times lie before `limit`, in rising order. They last until the next call.
    std::span<const std::size_t> before(Picoseconds limit) {
        found_[0] = 0;
        std::size_t count = 1;
        for (const std::vector<Heat>& round : std::views::reverse(rounds_)) {
            std::swap(found_, heats_);
            if (found_.size() < width * count) found_.resize(width * count);
            for (const std::size_t heat : std::span(heats_).first(std::exchange(count, 0))) {
                for (std::size_t lane = 0; lane < width; ++lane) {
                    found_[count] = (width * heat) + lane;
                    count += static_cast<std::size_t>(round[heat].times[lane] < limit);
                }
            }
        }
        return std::span(found_).first(count);
    }

    void set(std::size_t number, Picoseconds time) {
        for (std::vector<Heat>& round : rounds_) {
            auto& times = round[number / width].times;
            times[number % width] = time;
            time = std::min(std::min(std::min(times[0], times[1]), std::min(times[2], times[3])),
                            std::min(std::min(times[4], times[5]), std::min(times[6], times[7])));
            number /= width;
        }
        earliest_ = time;
    }

    /// The same if that is earlier than its present time, and else nothing.
    void lower(std::size_t number, Picoseconds time) {
        for (std::vector<Heat>& round : rounds_) {
            Picoseconds& held = round[number / width].times[number % width];
            if (held <= time) return;
            held = time;
            number /= width;
        }
        earliest_ = std::min(earliest_, time);
    }

  private:
    static constexpr std::size_t width = 8;

    /// One line of the cache. The next round has its earliest time.
    struct alignas(64) Heat {
        Heat() { times.fill(never); }

        std::array<Picoseconds, width> times;
    };

    std::vector<std::vector<Heat>> rounds_;
    Picoseconds earliest_ = never;
    std::vector<std::size_t> found_{0};
    std::vector<std::size_t> heats_;
};

}  // namespace detour
