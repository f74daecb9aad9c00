// The faster ways to ask cores, against the plain ones.

#include <doctest/doctest.h>

#include <numeric>

#include "node/cores.hpp"
#include "noise-models/kind.hpp"
#include "schedulers/kind.hpp"

namespace detour {
namespace {

SourcePtr poisson(const std::string& period, const std::string& duration) {
    return make_source("poisson", {{"mean_period", period}, {"duration", duration}});
}

SourcePtr gaussian() {
    return make_source(
        "gaussian",
        {{"period", "90ps"}, {"period_sd", "60ps"}, {"duration", "6ps"}, {"duration_sd", "5ps"}});
}

/// Detours in one crowd, and a long one.
SourcePtr crowded() {
    std::vector<Detour> detours;
    detours.reserve(13);
    for (Picoseconds start = 0; start < 36; start += 3) detours.push_back({start, 2});
    detours.push_back({400, 60});
    return std::make_shared<Cycle>(detours, 1009);
}

NodeSpec drawn_node(RandomKey key) {
    const std::array sources{train(70, 1, 4, 0), crowded(), poisson("60ps", "5ps"), gaussian(),
                             train(2000, 1, 150, 0)};
    const std::array schedulers{
        make_scheduler("best_effort", {}),
        make_scheduler("edf", {{"period", "50ps"}, {"utilization", "14%"}}),
        make_scheduler("edf", {{"period", "53ps"}, {"utilization", "14%"}, {"tick", "20ps"}}),
        make_scheduler("while_waiting", {}),
        make_scheduler("while_waiting", {{"handback", "3ps"}})};
    std::int64_t draws = 0;
    const auto any = [&](const auto& all) {
        return all.at(static_cast<std::size_t>(key.below(draws++, std::ssize(all))));
    };
    NodeSpec spec;
    spec.seed = key.bits(draws++);
    spec.layout.switch_cost = key.below(draws++, 4) == 0 ? 1 : 0;
    spec.scheduler = any(schedulers);
    for (std::int64_t left = key.below(draws++, 3); left > 0; --left)
        spec.noise.push_back({any(sources), {}, {}});
    for (std::int64_t left = key.below(draws++, 3); left > 0; --left)
        spec.enclaves.push_back({std::to_string(left), any(sources), {}});
    return spec;
}

std::vector<double> sums_of(const Cores& cores) {
    std::vector<double> sums;
    for (const EnclaveFigures& each : cores.enclave_figures())
        sums.insert(sums.end(), {each.ran, each.observed, each.latency.sum, each.delay.sum,
                                 each.backlog.sum, static_cast<double>(each.backlog.max)});
    return sums;
}

}  // namespace

TEST_CASE("no answer depends on a bookmark or on its length") {
    const RandomKey draws(3, Purpose::noise);
    // The last has blocks that 64 bits do not hold.
    for (const SourcePtr& source :
         {poisson("60ps", "5ps"), gaussian(), poisson("1500000s", "3000s")}) {
        for (const std::size_t forks : {0, 1, 4, 14}) {
            Bookmarks marks(1, forks);
            const RandomKey key = draws.child(static_cast<std::int64_t>(forks));
            const Stream marked{source.get(), key, 0, marks.some(0, 1).data()};
            Picoseconds time = 0;
            for (std::int64_t i = 0; i < 2000; ++i) {
                const Wide reach = Wide{source->period()} << key.below(2 * i, 12);
                const Picoseconds step = key.below((2 * i) + 1, saturate(reach));
                time = saturate((Wide{time} + (i % 3 == 0 ? -step : step)) % time_limit);
                // Another stream makes the thread's own bookmark start anew.
                std::ignore = source->at(draws, 0);
                const Releases fresh = source->at(key, time);
                const Releases found = marked.at(time);
                REQUIRE(found.before == fresh.before);
                REQUIRE(found.next == fresh.next);
            }
        }
    }
}

TEST_CASE("many cores at once end their work as each does when it is stepped alone") {
    constexpr Rank ranks = 150;
    for (std::int64_t node = 0; node < 120; ++node) {
        CAPTURE(node);
        const RandomKey key = RandomKey(11, Purpose::noise).child(node);
        const NodeModel fast_model(drawn_node(key));
        const NodeModel plain_model(drawn_node(key), false);
        const Rank first = 7;
        Cores fast(fast_model, first, ranks);
        Cores plain(plain_model, first, ranks);
        std::vector<std::uint16_t> lanes(ranks);
        std::iota(lanes.begin(), lanes.end(), 0);
        std::vector<Picoseconds> times(ranks);
        for (const std::uint16_t lane : lanes) {
            fast.start(first + lane);
            plain.start(first + lane);
        }
        for (std::int64_t step = 0; step < 20; ++step) {
            const RandomKey draws = key.child(step);
            const Picoseconds work = 1 + draws.below(-1, step % 5 == 0 ? 900 : 9);
            std::vector<Picoseconds> expected;
            for (const std::uint16_t lane : lanes) {
                times[lane] += draws.below(lane, Picoseconds{1} << (3 * (step % 4)));
                expected.push_back(plain.finish(first + lane, times[lane], work));
            }
            fast.finish_all(first, lanes, times, work, Activity::compute);
            REQUIRE(times == expected);
        }
        for (const std::uint16_t lane : lanes)
            REQUIRE(fast.stolen(first + lane, times[lane]) ==
                    plain.stolen(first + lane, times[lane]));
        CHECK(sums_of(fast) == sums_of(plain));
    }
}

}  // namespace detour
