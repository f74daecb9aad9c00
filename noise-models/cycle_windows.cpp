// Where a batch of cores is in a cycle.

#include <algorithm>

#include "core/vectorised.hpp"
#include "noise-models/cycle.hpp"

namespace detour {
namespace {

/// `guess_laps` drops so many of a time's bits, to fit the rest into a double.
constexpr int dropped = 12;

struct Laps {
    Moments phases;
    Moments earlier;  ///< The work of the periods before.
};

/// `lap` of each moment less its shift and `origin`, by a multiplication. Returns the cores for
/// which that has missed. It goes through a double's bits, since most sets of vector instructions
/// cannot convert 64-bit integers.
DETOUR_VECTORISED SomeCores guess_laps(const Cycle& cycle, Picoseconds origin,
                                       const Moments& shifts, const Moments& moments,
                                       std::size_t cores, Laps& laps) noexcept {
    // From here on, neighbouring doubles differ by 1, and so do their bits.
    constexpr double whole = 0x1.8p52;
    constexpr auto bits = std::bit_cast<std::uint64_t>(whole);
    const auto period = static_cast<std::uint64_t>(cycle.period());
    const auto work = static_cast<std::uint64_t>(cycle.work());
    const double frequency = (1 << dropped) / static_cast<double>(period);
    SomeCores missed = 0;
#pragma omp simd reduction(| : missed)
    for (std::size_t i = 0; i < lanes_for(cores); ++i) {
        const Picoseconds time = moments[i] - shifts[i] - origin;
        const double coarse =
            std::bit_cast<double>(bits + static_cast<std::uint64_t>(time >> dropped)) - whole;
        const std::uint64_t count =
            std::bit_cast<std::uint64_t>((coarse * frequency) - 0.5 + whole) - bits;
        const std::uint64_t phase = static_cast<std::uint64_t>(time) - (count * period);
        laps.phases[i] = static_cast<Picoseconds>(phase);
        laps.earlier[i] = static_cast<Picoseconds>(count * work);
        missed |= bit_if(phase >= period ? 1 : 0, i);
    }
    return missed;
}

}  // namespace

void Cycle::move(Windows& windows, SomeCores cores, const Moments& moments) const {
    constexpr int too_few = 4;
    const Step* const steps = releases_.data();
    // With keys past the first release, every step that is found has one before it.
    const Picoseconds origin = steps->time + 1;
    const auto set = [&](std::size_t core, Picoseconds key, const Step* next, Picoseconds earlier) {
        windows.last[core] = moments[core] - (key - next[-1].time);
        windows.next[core] = later(moments[core], next->time - key);
        windows.before[core] = later(earlier, next->amount);
    };
    // A guess without branches is right for most cores, and the plain search below takes the rest.
    if (std::popcount(cores) > too_few && period_ >> dropped > 1) {
        Laps laps;
        const auto highest = static_cast<std::size_t>(std::bit_width(cores));
        const SomeCores guessed =
            cores & ~guess_laps(*this, origin, windows.shift, moments, highest, laps);
        const auto buckets = releases_by_time_.buckets();
        std::array<Candidates, cores_in_batch> candidates;
        for_each_core(guessed, [&](std::size_t core) {
            const auto [first, last] = candidates[core] = buckets.of(origin + laps.phases[core]);
            prefetch_line(&steps[std::max(first, 1U) - 1]);
            prefetch_line(&steps[last]);
        });
        for_each_core(guessed, [&](std::size_t core) {
            const Picoseconds key = origin + laps.phases[core];
            const auto [first, last] = candidates[core];
            const std::size_t early = first + (steps[first].time < key ? 1 : 0);
            const std::size_t is_last = -static_cast<std::size_t>(steps[last - 1].time < key);
            const Step* next = &steps[early ^ ((early ^ last) & is_last)];
            set(core, key, next, laps.earlier[core]);
            cores ^= bit_if(next->time >= key ? 1 : 0, core);
        });
    }
    for_each_core(cores, [&](std::size_t core) {
        const auto [count, phase] = lap(moments[core] - windows.shift[core] - origin, period_);
        set(core, origin + phase, releases_by_time_.find(releases_, origin + phase),
            count * work());
    });
}

}  // namespace detour
