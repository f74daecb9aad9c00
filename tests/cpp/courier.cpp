// How a shard that falls behind holds its senders back.

#include "engine/events/courier.hpp"

#include <doctest/doctest.h>

#include <array>
#include <barrier>
#include <future>

namespace detour {
namespace {

constexpr std::int64_t stint = 10;
constexpr std::int64_t flood = 300 * stint;

/// Between two threads. It gives up on shards that would exchange for ever.
class PairPost final : public Post {
  public:
    struct Shared {
        std::barrier<> meeting{2};
        std::array<std::array<Bag, 2>, 2> bags;  ///< By sender and receiver.
        std::array<std::int64_t, 2> bids{};
    };

    PairPost(int here, Shared& shared) : Post({2, 1, 2}, here), shared_(&shared) {}

    Bag& to(int shard) override { return shared_->bags.at(here()).at(shard); }
    Bag& from(int shard) override { return brought_.at(shard); }

    std::int64_t exchange(std::int64_t bid) override {
        require(++exchanges_ < 10 * flood, "the shards never end");
        shared_->bids.at(here()) = bid;
        shared_->meeting.arrive_and_wait();
        for (const int shard : {0, 1})
            from(shard) = std::exchange(shared_->bags.at(shard).at(here()), {});
        bid = std::ranges::min(shared_->bids);
        shared_->meeting.arrive_and_wait();
        return bid;
    }

  private:
    Shared* shared_;
    std::array<Bag, 2> brought_;
    std::int64_t exchanges_ = 0;
};

/// Sends a message in each step, but takes in only one in a stint.
struct Flooder {
    std::int64_t to_send = 0;
    std::int64_t awaited = 0;  ///< It takes in none until so many have come.
    std::int64_t come = 0;
    std::int64_t taken = 0;
    std::int64_t longest_backlog = 0;
    Courier* courier = nullptr;
    int other = 0;

    void work(std::int64_t steps) {
        for (; steps > 0 && to_send > 0; --steps, --to_send)
            courier->mail(other, Courier::Letter::message, to_send);
        if (can_take()) ++taken;
    }

    void read(Courier::Letter /*letter*/, const Bag& bag, std::size_t& place) {
        take<std::int64_t>(bag, place);
        ++come;
        longest_backlog = std::max(longest_backlog, backlog());
    }

    [[nodiscard]] bool can_take() const { return backlog() > 0 && come >= awaited; }
    [[nodiscard]] bool any_ready() const { return to_send > 0 || can_take(); }
    [[nodiscard]] std::int64_t backlog() const { return come - taken; }
    [[nodiscard]] bool is_done() const { return to_send == 0 && backlog() == 0; }
};

/// Returns the second as it is at the end.
Flooder after_run(Flooder first, Flooder second) {
    PairPost::Shared shared;
    const auto run = [&shared](Flooder& engine, int here) {
        PairPost post(here, shared);
        Courier courier(post, stint);
        engine.courier = &courier;
        engine.other = 1 - here;
        const bool is_done = courier.run(engine);
        engine.courier = nullptr;
        return is_done;
    };
    auto beside = std::async(std::launch::async, [&] { return run(first, 0); });
    CHECK(run(second, 1));
    CHECK(beside.get());
    return second;
}

}  // namespace

TEST_CASE("a sender that never waits is held back") {
    const Flooder receiver = after_run({.to_send = flood}, {});
    CHECK(receiver.taken == flood);
    CHECK(receiver.longest_backlog < 20 * stint);
}

TEST_CASE("a sender is not held back by a shard that waits for it") {
    CHECK(after_run({.to_send = flood}, {.awaited = flood}).taken == flood);
}

TEST_CASE("two shards that are both behind do not hold each other for ever") {
    CHECK(after_run({.to_send = flood}, {.to_send = flood}).taken == flood);
}

}  // namespace detour
