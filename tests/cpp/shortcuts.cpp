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

std::string text_of(Picoseconds time) { return std::to_string(time) + "ps"; }

SourcePtr gaussian(Picoseconds unit = 1) {
    return make_source("gaussian", {{"period", text_of(90 * unit)},
                                    {"period_sd", text_of(60 * unit)},
                                    {"duration", text_of(6 * unit)},
                                    {"duration_sd", text_of(5 * unit)}});
}

/// Detours in one crowd, and a long one.
SourcePtr crowded(Picoseconds unit) {
    std::vector<Detour> detours;
    detours.reserve(13);
    for (Picoseconds start = 0; start < 36; start += 3) detours.push_back({start * unit, 2 * unit});
    detours.push_back({400 * unit, 60 * unit});
    return std::make_shared<Cycle>(detours, 1009 * unit);
}

NodeSpec drawn_node(RandomKey key, Picoseconds unit) {
    const std::array sources{train(70 * unit, 1, 4 * unit, 0), crowded(unit),
                             poisson(text_of(60 * unit), text_of(5 * unit)), gaussian(unit),
                             train(2000 * unit, 1, 150 * unit, 0)};
    const std::array schedulers{
        make_scheduler("best_effort", {}),
        make_scheduler("edf", {{"period", text_of(50 * unit)}, {"utilization", "14%"}}),
        make_scheduler(
            "edf",
            {{"period", text_of(53 * unit)}, {"utilization", "14%"}, {"tick", text_of(20 * unit)}}),
        make_scheduler("while_waiting", {}),
        make_scheduler("while_waiting", {{"handback", text_of(3 * unit)}})};
    std::int64_t draws = 0;
    const auto any = [&](const auto& all) {
        return all.at(static_cast<std::size_t>(key.below(draws++, std::ssize(all))));
    };
    NodeSpec spec;
    spec.seed = key.bits(draws++);
    spec.layout.switch_cost = key.below(draws++, 4) == 0 ? unit : 0;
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

TEST_CASE("a cycle moves a batch of windows to where it answers for each moment alone") {
    for (std::int64_t trial = 0; trial < 600; ++trial) {
        CAPTURE(trial);
        const RandomKey key = RandomKey(5, Purpose::noise).child(trial);
        // From 4 ps to 13 days, with steps that crowd together or coincide.
        const Picoseconds least = Picoseconds{4} << (trial % 58);
        const Picoseconds period = least + (trial % 2 * key.below(-1, least));
        std::vector<Detour> detours(static_cast<std::size_t>(1 + key.below(-2, 40)));
        for (std::int64_t i = 0; Detour& detour : detours) {
            detour = {key.below(i, period) >> (trial % 3 * (i % 9)), period / 50};
            ++i;
        }
        std::ranges::sort(detours, {}, &Detour::start);
        const Cycle cycle(detours, period);

        Windows windows{};
        Moments moments{};
        for (std::size_t core = 0; core < cores_in_batch; ++core) {
            const RandomKey own = key.child(static_cast<std::int64_t>(core));
            windows.shift[core] = own.below(0, period);
            moments[core] = own.below(1, (90 * day) >> own.below(2, 60));
            // Half of them are at a release, or a picosecond from one.
            if (core % 2 == 0)
                moments[core] = Stream{&cycle, {}, windows.shift[core]}.at(moments[core]).next +
                                own.below(3, 3) - 1;
        }
        const SomeCores asked = key.bits(-3) | key.bits(-4);
        cycle.move(windows, asked, moments);
        for_each_core(~asked, [&](std::size_t core) { REQUIRE(windows.next[core] == 0); });
        for_each_core(asked, [&](std::size_t core) {
            const Stream stream{&cycle, {}, windows.shift[core]};
            const auto [before, next] = stream.at(moments[core]);
            REQUIRE(windows.before[core] == before);
            REQUIRE(windows.next[core] == next);
            REQUIRE(stream.at(windows.last[core]).next == windows.last[core]);
            REQUIRE(stream.at(windows.last[core] + 1).next == next);
        });
    }
}

TEST_CASE("many cores at once end their work as each does when it is stepped alone") {
    constexpr Rank ranks = 150;
    for (std::int64_t node = 0; node < 300; ++node) {
        CAPTURE(node);
        const RandomKey key = RandomKey(11, Purpose::noise).child(node);
        // Picoseconds make many ties, and longer times take the vector instructions' way.
        const Picoseconds unit = node % 2 == 0 ? 1 : 1000;
        const NodeModel fast_model(drawn_node(key, unit));
        const NodeModel plain_model(drawn_node(key, unit), false);
        const Rank first = 7;
        // So many copies leave no memory for shortcuts.
        Cores fast(fast_model, first, ranks, {}, 0, node % 3 == 0 ? 1'000'000 : 1);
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
            const Picoseconds work = 1 + draws.below(-1, step % 5 == 0 ? 900 * unit : 9 * unit);
            std::vector<Picoseconds> expected;
            for (const std::uint16_t lane : lanes) {
                times[lane] += draws.below(lane, unit << (3 * (step % 4)));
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
