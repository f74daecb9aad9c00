#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "motifs/goal/goal.hpp"

namespace detour {

/// Deals one pass over GOAL text out to several threads, in stretches of whole ranks. Each but the
/// first starts with a line like "rank 7 {".
class GoalDealer {
  public:
    explicit GoalDealer(ByteSource source) : source_(std::move(source)) {}

    /// One thread's stretch.
    class Hand {
      public:
        explicit Hand(GoalDealer& dealer)
            : dealer_(dealer), turn_(dealer.mutex_, std::defer_lock) {}
        Hand(const Hand&) = delete;
        Hand& operator=(const Hand&) = delete;

        /// A thread stops at the end of the text or at a mistake, and then so do the others.
        ~Hand() {
            if (!turn_) turn_.lock();
            dealer_.ended_ = true;
        }

        /// Takes the next stretch, if there is one.
        bool draw() {
            turn_.lock();
            if (dealer_.ended_) return false;
            number_ = dealer_.dealt_++;
            refill(false);
            return true;
        }

        [[nodiscard]] std::size_t number() const { return number_; }
        [[nodiscard]] bool is_last() const { return last_; }

        /// The stretch, as a `ByteSource`.
        std::size_t read(std::span<char> room) {
            std::size_t filled = 0;
            while (filled < room.size() && (at_ < text_.size() || turn_)) {
                if (at_ == text_.size()) refill(true);
                const std::size_t count = text_.copy(&room[filled], room.size() - filled, at_);
                filled += count;
                at_ += count;
            }
            return filled;
        }

      private:
        static constexpr std::string_view rank_line = "\nrank ";
        static constexpr std::size_t step = 1 << 20;
        static constexpr std::size_t most_held = 8 * step;

        /// Ranks that are too long to hold are all read by one thread, a step at a time, since each
        /// thread that reads one needs memory for it.
        void refill(bool streams) {
            text_.clear();
            text_ += std::exchange(dealer_.ahead_, {});
            at_ = 0;
            while (turn_ && text_.size() < (streams ? step : most_held)) {
                const std::size_t held = text_.size();
                text_.resize(held + step);
                text_.resize(held + dealer_.source_(std::span(text_).subspan(held)));
                last_ = dealer_.ended_ = text_.size() < held + step;
                if (!last_) {
                    const std::string_view added = std::string_view(text_).substr(held);
                    const std::size_t cut = added.rfind(rank_line);
                    if (cut == std::string::npos || (streams && cut == added.find(rank_line)))
                        continue;
                    dealer_.ahead_ = added.substr(cut + 1);
                    text_.resize(held + cut + 1);
                }
                turn_.unlock();
            }
        }

        GoalDealer& dealer_;
        std::unique_lock<std::mutex> turn_;  ///< Held until the stretch's end is found.
        std::string text_;
        std::size_t at_ = 0;
        std::size_t number_ = 0;
        bool last_ = false;
    };

  private:
    std::mutex mutex_;
    ByteSource source_;
    std::string ahead_;  ///< What has been read of the next stretch.
    std::size_t dealt_ = 0;
    bool ended_ = false;
};

}  // namespace detour
