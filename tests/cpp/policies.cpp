// The slices that each scheduler lets through, worked out by hand.

#include <doctest/doctest.h>

#include "node/dispatcher.hpp"
#include "schedulers/kind.hpp"

namespace detour {
namespace {

/// Each is an enclave, a start and a duration.
using Slices = std::vector<std::array<std::int64_t, 3>>;

/// A core with the enclaves a and b, whose work is released by hand.
Dispatcher core_under(const std::string& kind, const Texts& parameters = {}) {
    const std::array<std::string, 2> names{"a", "b"};
    return {make_scheduler(kind, parameters)->start(names, 0), std::vector<Feed>(2), 0, {1, 1}};
}

Slices until(Dispatcher& core, Picoseconds end) {
    Slices slices;
    while (const auto slice = core.next(end))
        slices.push_back(
            {static_cast<std::int64_t>(slice->enclave), slice->start, slice->duration});
    return slices;
}

}  // namespace

TEST_CASE("best effort runs whole pieces in the order of their release") {
    Dispatcher core = core_under("best_effort");
    core.release(1, 30);
    CHECK(until(core, 10) == Slices{{1, 0, 10}});
    core.release(0, 5);
    CHECK(until(core, 100) == Slices{{1, 10, 20}, {0, 30, 5}});
}

TEST_CASE("EDF spreads a piece over periods, a budget at a time") {
    Dispatcher core = core_under("edf", {{"period", "100ps"}, {"utilization", "10%"}});
    core.release(0, 25);
    CHECK(until(core, 1000) == Slices{{0, 0, 10}, {0, 100, 10}, {0, 200, 5}});
}

TEST_CASE("EDF serves the earlier deadline first") {
    Dispatcher core = core_under("edf", {{"period", "100ps"},
                                         {"utilization", "0.1"},
                                         {"enclave0", "b"},
                                         {"period0", "40ps"},
                                         {"utilization0", "0.1"}});
    core.release(0, 10);
    core.release(1, 8);
    CHECK(until(core, 1000) == Slices{{1, 0, 4}, {0, 4, 10}, {1, 40, 4}});
}

TEST_CASE("under fair shares a piece and the application take turns by their weights") {
    Dispatcher equal = core_under("fair", {{"slice", "10ps"}});
    equal.release(0, 25);
    CHECK(until(equal, 1000) == Slices{{0, 0, 10}, {0, 20, 10}, {0, 40, 5}});
    // At nice 5 a slice of 335 is worth 1,024 of the application's.
    Dispatcher nice = core_under("fair", {{"slice", "335ps"}, {"nice", "5"}});
    nice.release(0, 400);
    CHECK(until(nice, 9000) == Slices{{0, 0, 335}, {0, 1359, 65}});
}

TEST_CASE("a quota is overrun by a whole slice, and the next periods pay for that") {
    Dispatcher core =
        core_under("quota", {{"period", "100ps"}, {"utilization", "4%"}, {"slice", "10ps"}});
    core.release(0, 30);
    CHECK(until(core, 1000) == Slices{{0, 0, 10}, {0, 200, 10}, {0, 500, 10}});
}

TEST_CASE("work waits for the end of every second collective, and later work for the next") {
    Dispatcher core = core_under("after_collective", {{"every", "2"}});
    core.release(0, 7);
    core.hear(AppEvent::leaves_collective);
    CHECK(until(core, 50).empty());
    core.hear(AppEvent::leaves_collective);
    CHECK(until(core, 60) == Slices{{0, 50, 7}});
    core.release(1, 7);
    CHECK(until(core, 500).empty());
}

TEST_CASE("work runs only while the application waits, which pays to get its core back") {
    Dispatcher core = core_under("while_waiting", {{"handback", "3ps"}});
    core.release(0, 30);
    CHECK(until(core, 10).empty());
    core.hear(AppEvent::waits);
    CHECK(until(core, 20) == Slices{{0, 10, 10}});
    core.hear(AppEvent::computes);
    CHECK(core.handback(false) == 3);
    CHECK(until(core, 40).empty());
    CHECK(core.handback(false) == 0);
}

TEST_CASE("a scheduler's parameters are read by their declared types") {
    CHECK(make_scheduler("gang")->skew() == 0);
    CHECK(make_scheduler("gang", {{"skew", "1.5 ns"}})->skew() == 1500);
    CHECK_THROWS_WITH(make_scheduler("gang", {{"skwe", "1ms"}}),
                      doctest::Contains("no parameter 'skwe'"));
    CHECK_THROWS_WITH(make_scheduler("edf", {{"period", "1ms"}}),
                      doctest::Contains("utilization is missing"));
    CHECK_THROWS_WITH(make_scheduler("after_collective", {{"every", "1.5"}}),
                      doctest::Contains("no whole number"));
    CHECK_THROWS_WITH(make_scheduler("lottery"), doctest::Contains("schedulers/lottery.cpp"));
}

}  // namespace detour
