#pragma once

#include <vector>

#include "node/node_spec.hpp"

namespace detour {

/// The least common multiple of two periods, or 0 if either is 0 or it exceeds `longest_period`.
Picoseconds common_period(Picoseconds a, Picoseconds b);

/// The period with which all reservations repeat, or 0.
Picoseconds scheduler_cycle(const NodeSpec& spec);

/// Which stream and offset each core sees of each source. All of it follows from the seed, the
/// source and the rank or node, so nothing is stored per core.
class Placement {
  public:
    explicit Placement(const NodeSpec& spec);

    [[nodiscard]] Stream noise(std::size_t source, Rank rank) const {
        if (!noise_[source].by_node) return noise_[source].stream(rank);
        Spread own = noise_[source];
        own.source = own.source->on_node(rank / ranks_per_node_);
        own.span = own.source->period();
        return own.stream(rank);
    }

    [[nodiscard]] Stream enclave(std::size_t enclave, std::int64_t node) const {
        Stream stream = enclaves_[enclave].stream(node);
        if (reserved_) stream.shift = origin(node, laps_of_[enclave]);
        return stream;
    }

    /// When the node's scheduling periods start.
    [[nodiscard]] Picoseconds origin(std::int64_t node) const { return origin(node, laps_.size()); }

    /// The span over which origins are spread, beside the clock errors.
    [[nodiscard]] Picoseconds origin_span() const { return origin_span_; }

    /// With reservations: whether an enclave's releases, seen from the origin, are the same on
    /// every node. It must have a source.
    [[nodiscard]] bool follows_origin(std::size_t enclave) const;

  private:
    struct Spread {
        const Source* source = nullptr;
        Picoseconds span = 1;
        Skew skew;
        RandomKey streams;
        RandomKey offsets;
        RandomKey errors;
        bool by_node = false;

        [[nodiscard]] Stream stream(std::int64_t index) const {
            if (!skew) return {source, streams.child(index), offsets.below(index, span)};
            const Picoseconds error =
                *skew == 0 ? 0 : round_time(errors.normal(index) * static_cast<double>(*skew));
            return {source, streams, offsets.below(-1, span) + error};
        }
    };

    /// The most frequent enclave draws the origin. Each rarer one moves it on by a random number of
    /// whole laps of those before it, so that adding one leaves their phases as they were.
    struct Laps {
        Picoseconds length;
        std::int64_t count;
        RandomKey draws;
    };

    [[nodiscard]] Picoseconds origin(std::int64_t node, std::size_t levels) const {
        Picoseconds shift = clock_.stream(node).shift;
        for (const Laps& laps : std::span(laps_).first(levels)) {
            shift += laps.length * laps.draws.below(clock_.skew ? -1 : node, laps.count);
        }
        return shift;
    }

    void lay_out_origins(const NodeSpec& spec, RandomKey clock);

    static Spread spread(const Source* source, Picoseconds span, Skew skew, RandomKey key,
                         RandomKey errors);

    std::vector<Spread> noise_;
    std::vector<Spread> enclaves_;
    Spread clock_;
    std::vector<Laps> laps_;
    std::vector<std::size_t> laps_of_;  ///< How many of them shift each enclave's releases.
    Picoseconds origin_span_ = 1;
    std::int64_t ranks_per_node_;
    bool reserved_ = false;
};

}  // namespace detour
