#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "core/progress.hpp"
#include "engine/shards/post.hpp"

namespace detour::sst {

/// The post of a shard whose mail SST carries. An engine waits inside `exchange`, and SST calls
/// its components, so the engine has a thread of its own. The two threads take turns.
class RelayedPost final : public Post {
  public:
    RelayedPost(Cut cut, int here, std::function<void(Post&, Progress&)> engine);
    ~RelayedPost() override;

    Bag& to(int shard) override { return outgoing_[static_cast<std::size_t>(shard)]; }
    Bag& from(int shard) override { return incoming_[static_cast<std::size_t>(shard)]; }
    std::int64_t exchange(std::int64_t bid) override;

    /// Lets the engine run until it has mail to send, and then returns true, or until it ends.
    /// Throws what the engine throws. Meanwhile `watch` hears now and then how far it is.
    bool resume(const std::function<void(double)>& watch);

    /// The least that this shard knows of.
    [[nodiscard]] std::int64_t bid() const { return bid_; }

    /// These words of the bag for a shard. Parts are taken in order, the first before any delivery.
    Bag take_part(int shard, std::size_t first, std::size_t end);

    /// The next part of a shard's bag, which has so many words `in_all`.
    void deliver(int shard, Bag part, std::size_t in_all, std::int64_t bid);

  private:
    enum class Turn : std::uint8_t { sst, engine, ended };

    void hand_over(Turn turn);
    void wait_for_turn();

    std::vector<Bag> outgoing_;
    std::vector<Bag> incoming_;
    std::int64_t bid_ = never;
    Progress progress_;
    std::chrono::steady_clock::time_point next_look_;
    std::exception_ptr failure_;
    std::mutex mutex_;
    std::condition_variable changed_;
    Turn turn_ = Turn::sst;
    std::jthread thread_;
};

}  // namespace detour::sst
