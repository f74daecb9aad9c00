// MPI's rules for which receive takes which message.

#include "network/matching.hpp"

#include <doctest/doctest.h>

#include "core/random.hpp"

namespace detour {

TEST_CASE("a receive takes the oldest message that fits, within its context") {
    Matcher<int, int> rank;
    rank.arrive({1, 4, 7}, 10);
    rank.arrive({0, 4, 8}, 11);
    rank.arrive({0, 5, 7}, 12);
    rank.arrive({0, 4, 7}, 13);
    CHECK(rank.post({0, any, 7}, 0) == 12);
    CHECK(rank.post({0, 4, any}, 1) == 11);
    CHECK(rank.post({0, 5, any}, 2) == std::nullopt);
    CHECK(rank.unexpected.all() == std::vector{10, 13});
}

TEST_CASE("a message goes to the oldest receive that fits, even if a later one names it") {
    Matcher<int, int> rank;
    rank.post({0, any, any}, 0);
    rank.post({0, 4, 7}, 1);
    CHECK(rank.arrive({0, 4, 7}, 10) == 0);
    CHECK(rank.arrive({0, 4, 8}, 11) == std::nullopt);
    CHECK(rank.arrive({0, 4, 7}, 12) == 1);
}

TEST_CASE("long queues, which are indexed, match as a search from the front does") {
    const RandomKey draws(3, Purpose::noise);
    Matcher<int, int> rank;
    std::array<std::vector<std::pair<Envelope, int>>, 2> waiting;
    std::array<std::size_t, 2> longest{};
    for (int i = 0; i < 8000; ++i) {
        const RandomKey key = draws.child(i);
        // Spells of mostly messages and of mostly receives fill each queue, and empty it again.
        const bool posts = key.below(0, 10) < ((i / 1000) % 4 % 3 == 0 ? 1 : 9);
        const auto pick = [&](std::int64_t draw) { return key.below(draw, 4) - (posts ? 1 : 0); };
        const Envelope envelope{static_cast<std::int32_t>(key.below(1, 2)),
                                static_cast<std::int32_t>(pick(2)), pick(3)};
        const auto fits = [&](const auto& other) {
            const Envelope& receive = posts ? envelope : other.first;
            const Envelope& message = posts ? other.first : envelope;
            return receive.context == message.context &&
                   (receive.source < 0 || receive.source == message.source) &&
                   (receive.tag < 0 || receive.tag == message.tag);
        };
        auto& others = waiting.at(posts ? 0 : 1);
        std::optional<int> expected;
        if (const auto found = std::ranges::find_if(others, fits); found != others.end()) {
            expected = found->second;
            others.erase(found);
        } else {
            waiting.at(posts ? 1 : 0).emplace_back(envelope, i);
        }
        REQUIRE((posts ? rank.post(envelope, i) : rank.arrive(envelope, i)) == expected);
        longest = {std::max(longest[0], waiting[0].size()),
                   std::max(longest[1], waiting[1].size())};
    }
    CHECK(std::min(longest[0], longest[1]) > 200);
}

}  // namespace detour
