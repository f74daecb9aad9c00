#include "node/placement.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace detour {
namespace {

/// A multiple of `span` in which the phases of this enclave's periods and releases are uniform
/// too. Where they have no short common period, the least one that covers its source comes closest.
Picoseconds widened(Picoseconds span, const Enclave& enclave, const Scheduler& scheduler) {
    constexpr Picoseconds most_repeats = 64;
    const auto reservation = scheduler.reservation(enclave.name);
    const Picoseconds period = reservation ? reservation->period : 1;
    const Picoseconds cycle = std::max(span, common_period(span, period));
    const Source* work = enclave.work.get();
    const Picoseconds longest = std::max({cycle, period, work != nullptr ? work->period() : 1});
    const Picoseconds common =
        work != nullptr && work->cycle() != nullptr ? common_period(cycle, work->period()) : 0;
    if (common > 0 && common / most_repeats <= longest) return common;
    return (longest + cycle - 1) / cycle * cycle;
}

/// How many periods of an enclave's work show all that its scheduler does to it: many slices, many
/// of the scheduler's periods, and if that is short a whole number of its cycles.
std::int64_t laps_under(const Allowance& allowance, const Source* work) {
    const Picoseconds period = work != nullptr ? work->period() : 1;
    const Load load = work != nullptr ? work->load() : Load{};
    const double slices = static_cast<double>(period) *
                          (load.pieces + (load.share / static_cast<double>(allowance.slice)));
    const Wide longest = std::max({allowance.period, allowance.cycle, period});
    Wide laps = std::max<Wide>(
        std::llround(256 / std::clamp(slices, 8.0, 256.0)),
        ((16 * Wide{std::max(allowance.period, allowance.cycle)}) + period - 1) / period);
    if (const Picoseconds common = common_period(period, allowance.cycle);
        common > 0 && common <= 64 * longest) {
        const std::int64_t step = common / period;
        laps = (laps + step - 1) / step * step;
    }
    return std::min(saturate(laps), longest_period / period);
}

/// The enclaves' indices, from the most frequent work to the rarest, and then those whose source is
/// empty. One that communicates has no source, and comes first so that no idle one can move it.
std::vector<std::size_t> by_rarity(const std::vector<Enclave>& enclaves) {
    std::vector<std::size_t> order(enclaves.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) {
        const Source* work = enclaves[index].work.get();
        return std::tuple(work != nullptr && work->load().share == 0,
                          work != nullptr ? work->period() : 0,
                          std::string_view(enclaves[index].name));
    });
    return order;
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

Placement::Placement(const NodeSpec& spec) : ranks_per_node_(spec.layout.ranks) {
    const RandomKey noise(spec.seed, Purpose::noise);
    for (const Noise& each : spec.noise) {
        const RandomKey key = noise.child(std::ssize(noise_));
        noise_.push_back(
            spread(each.source.get(), each.source->period(), each.skew, key, key.child(2)));
    }
    // A node has one clock, so all its enclaves share one error.
    const RandomKey clock(spec.seed, Purpose::clock);
    const Skew skew = spec.scheduler->skew();
    clock_ = spread(nullptr, 1, skew, clock, clock.child(2));
    for (const Enclave& enclave : spec.enclaves) {
        const RandomKey key = RandomKey(spec.seed, Purpose::enclave).child(enclave.name);
        const Picoseconds span = enclave.work ? enclave.work->period() : 1;
        enclaves_.push_back(spread(enclave.work.get(), span, skew, key, clock_.errors));
        reserved_ = spec.scheduler->reservation(enclave.name).has_value();
        if (const auto allowance = spec.scheduler->allowance(enclave.name, {})) {
            own_laps_.push_back({span, laps_under(*allowance, enclave.work.get()), key.child(3)});
        }
    }
    lay_out_origins(spec, clock);
}

void Placement::lay_out_origins(const NodeSpec& spec, RandomKey clock) {
    laps_of_.resize(spec.enclaves.size());
    const std::vector<std::size_t> order = by_rarity(spec.enclaves);
    for (const std::size_t index : order) {
        const Enclave& enclave = spec.enclaves[index];
        const Picoseconds span = widened(origin_span_, enclave, *spec.scheduler);
        if (index == order.front()) {
            clock_.span = span;
        } else if (span > origin_span_) {
            laps_.push_back({origin_span_, span / origin_span_, clock.child(enclave.name)});
        }
        origin_span_ = span;
        laps_of_[index] = laps_.size();
    }
}

bool Placement::follows_origin(std::size_t enclave) const {
    const Spread& own = enclaves_[enclave];
    if (own.skew || own.source->endless()) return true;
    const std::size_t later = laps_of_[enclave];
    return own.source->cycle() != nullptr &&
           (later == laps_.size() || laps_[later].length % own.source->period() == 0);
}

}  // namespace detour
