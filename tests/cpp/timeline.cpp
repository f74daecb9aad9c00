// When work ends on a core with detours, by hand and against a walk through every picosecond.

#include "node/timeline.hpp"

#include <doctest/doctest.h>

#include <array>

#include "noise-models/kind.hpp"

namespace detour {
namespace {

Picoseconds finish(std::span<const Stream> streams, Picoseconds start, Picoseconds work) {
    const Timeline timeline(streams);
    const Gap gap = timeline.advance(-1000, start);
    const Picoseconds level = gap.level(start) + work;
    return level + timeline.reach(gap, level).taken;
}

Picoseconds walked(std::span<const Stream> streams, Picoseconds start, Picoseconds work) {
    Picoseconds queued = 0;
    for (Picoseconds now = -1000;; ++now) {
        for (const Stream& stream : streams)
            queued += stream.at(now + 1).before - stream.at(now).before;
        if (queued > 0) {
            --queued;
        } else if (now >= start && --work == 0) {
            return now + 1;
        }
    }
}

}  // namespace

TEST_CASE("work pays for every detour that it crosses") {
    const SourcePtr ticks = train(100, 1, 10, 0);
    const std::array streams{Stream{ticks.get(), {}, 0}};
    CHECK(finish(streams, 0, 200) == 230);
    CHECK(finish(streams, 5, 1) == 11);
    // A detour that begins as the work ends does not delay it.
    CHECK(finish(streams, 10, 90) == 100);
    CHECK(finish(streams, 10, 91) == 111);
}

TEST_CASE("detours that overlap run one after the other") {
    const SourcePtr ticks = train(100, 1, 10, 0);
    const std::array streams{Stream{ticks.get(), {}, 0}, Stream{ticks.get(), {}, 5}};
    CHECK(finish(streams, 0, 1) == 21);
}

TEST_CASE("the timeline agrees with a walk through every picosecond") {
    const RandomKey draws(7, Purpose::noise);
    const SourcePtr random = make_source("poisson", {{"mean_period", "40ps"}, {"duration", "7ps"}});
    for (std::int64_t i = 0; i < 300; ++i) {
        const RandomKey key = draws.child(i);
        const SourcePtr bursts =
            train(40 + key.below(0, 60), 1 + key.below(1, 3), 5, key.below(2, 5));
        const std::array both{Stream{bursts.get(), {}, key.below(3, 100)},
                              Stream{random.get(), key, 0}};
        const std::span streams = std::span(both).first(static_cast<std::size_t>(1 + (i % 2)));
        const Picoseconds start = key.below(4, 300);
        const Picoseconds work = 1 + key.below(5, 400);
        CAPTURE(i);
        CHECK(finish(streams, start, work) == walked(streams, start, work));
    }
}

TEST_CASE("work that would end past the limit of time is refused") {
    const SourcePtr half = train(day, 1, day / 2, 0);
    const std::array streams{Stream{half.get(), {}, 0}};
    CHECK_THROWS_AS(finish(streams, 0, 60 * day), Error);
}

}  // namespace detour
