#pragma once

#include <set>
#include <utility>

#include "core/progress.hpp"
#include "engine/shards/post.hpp"

namespace detour {

/// Takes one shard of ranks through its exchanges, until no rank on any shard can go on.
///
/// A shard exchanges mail when all its ranks wait, or else after a stint of a few steps for each
/// rank. With longer stints, two shards fall into taking turns: each works while the other waits
/// for its mail. One that falls behind with its messages holds their senders back, for as long as
/// it can go on without them.
class Courier {
  public:
    /// The first word of each record in a bag.
    enum class Letter : std::uint8_t { message, receipt, time, handed_in, written, hold };

    /// `least_stint` is a number of steps that take longer than an exchange.
    Courier(Post& post, std::int64_t least_stint)
        : post_(&post), stint_(std::max(least_stint, 3 * post.cut().share())) {}

    template <class Record>
    void mail(int shard, Letter letter, const Record& record) {
        put(begin_letter(shard, letter), record);
    }

    /// To the shard of a rank.
    template <class Record>
    void mail_to(Rank rank, Letter letter, const Record& record) {
        mail(post_->cut().owner(rank), letter, record);
    }

    /// Tells whether all shards are done. The `engine` has these functions:
    /// - `work(steps)` takes about so many steps, or as many as it can, and `any_ready()` tells
    ///   whether it could take more;
    /// - `read(letter, bag, place)` takes the record at that place;
    /// - `backlog()` is the number of messages that have come before they were wanted;
    /// - `is_done()` tells whether its ranks have ended, and left no message.
    template <class Engine>
    bool run(Engine& engine) {
        for (;;) {
            stop_if_asked();
            if (!is_held_) engine.work(stint_);
            const Standing at_rest = engine.is_done() ? done : stuck;
            const bool is_busy = std::exchange(has_mailed_, false) || engine.any_ready();
            const std::int64_t all = post_->exchange(is_busy ? busy : at_rest);
            if (all != busy) return all == done;
            read_mail(engine);
        }
    }

  private:
    /// A shard's bid.
    enum Standing : std::uint8_t { busy, stuck, done };

    Bag& begin_letter(int shard, Letter letter) {
        has_mailed_ = true;
        Bag& bag = post_->to(shard);
        bag.push_back(static_cast<std::int64_t>(letter));
        return bag;
    }

    template <class Engine>
    void read_mail(Engine& engine) {
        const bool is_behind = engine.backlog() > 8 * stint_ && engine.any_ready();
        if (!is_behind) holds_.clear();
        is_held_ = false;
        for (int shard = 0; shard < post_->shards(); ++shard) {
            const Bag& bag = post_->from(shard);
            const std::int64_t before = engine.backlog();
            for (std::size_t place = 0; place < bag.size();) {
                const auto letter = static_cast<Letter>(bag[place++]);
                if (letter != Letter::hold) {
                    engine.read(letter, bag, place);
                } else if (!is_behind) {  // Or two shards could hold each other for ever.
                    is_held_ = true;
                }
            }
            if (is_behind && engine.backlog() > before) holds_.insert(shard);
        }
        for (const int shard : holds_) begin_letter(shard, Letter::hold);
    }

    Post* post_;
    std::int64_t stint_;
    bool has_mailed_ = false;  ///< Since the last exchange.
    bool is_held_ = false;
    std::set<int> holds_;  ///< The shards that it holds back.
};

}  // namespace detour
