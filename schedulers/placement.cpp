#include "schedulers/placement.hpp"

#include <algorithm>
#include <numeric>

namespace detour {
namespace {

/// A span in which the phases of the periods and of the releases are all uniform. Where the two
/// have no short common period, whole periods that cover the longest source come closest.
Picoseconds origin_span_of(const NodeSpec& spec) {
    constexpr Picoseconds most_repeats = 64;
    const Picoseconds cycle = scheduler_cycle(spec);
    Picoseconds common = cycle;
    Picoseconds longest = std::max<Picoseconds>(cycle, 1);
    for (const Enclave& enclave : spec.enclaves) {
        if (const auto reservation = spec.scheduler->reservation(enclave.name)) {
            longest = std::max(longest, reservation->period);
        }
        if (!enclave.work) continue;
        longest = std::max(longest, enclave.work->period());
        if (enclave.work->cycle() != nullptr)
            common = common_period(common, enclave.work->period());
    }
    const Picoseconds unit = common > 0 && common / most_repeats <= longest ? common : cycle;
    return unit > 0 ? (longest + unit - 1) / unit * unit : longest;
}

}  // namespace

Picoseconds common_period(Picoseconds a, Picoseconds b) {
    if (a == 0 || b == 0) return 0;
    const Wide multiple = Wide{a / std::gcd(a, b)} * b;
    return multiple > longest_period ? 0 : saturate(multiple);
}

Picoseconds scheduler_cycle(const NodeSpec& spec) {
    Picoseconds cycle = spec.enclaves.empty() ? 0 : 1;
    for (const Enclave& enclave : spec.enclaves) {
        const auto reservation = spec.scheduler->reservation(enclave.name);
        cycle = common_period(cycle, reservation ? reservation->period : 0);
    }
    return cycle;
}

Placement::Spread Placement::spread(const Source* source, Picoseconds span, Skew skew,
                                    RandomKey key, RandomKey errors) {
    return {source,
            span,
            skew,
            key.child(0),
            key.child(1),
            errors,
            source != nullptr && source->on_node(0) != source};
}

Placement::Placement(const NodeSpec& spec) : ranks_per_node_(spec.ranks_per_node) {
    const RandomKey noise(spec.seed, Purpose::noise);
    for (const auto& [source, skew, cores] : spec.noise) {
        const RandomKey key = noise.child(std::ssize(noise_));
        noise_.push_back(spread(source.get(), source->period(), skew, key, key.child(2)));
    }
    // A node has one clock, so all its enclaves share one error.
    const RandomKey clock(spec.seed, Purpose::clock);
    const Skew skew = spec.scheduler->skew();
    clock_ = spread(nullptr, origin_span_of(spec), skew, clock, clock.child(2));
    for (const Enclave& enclave : spec.enclaves) {
        const RandomKey key = RandomKey(spec.seed, Purpose::enclave).child(enclave.name);
        const Picoseconds span = enclave.work ? enclave.work->period() : 1;
        enclaves_.push_back(spread(enclave.work.get(), span, skew, key, clock_.errors));
        reserved_ = spec.scheduler->reservation(enclave.name).has_value();
    }
}

}  // namespace detour
