#pragma once

#include <vector>

#include "schedulers/node_spec.hpp"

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
        if (reserved_) stream.shift = origin(node);
        return stream;
    }

    /// When the node's scheduling periods start.
    [[nodiscard]] Picoseconds origin(std::int64_t node) const { return clock_.stream(node).shift; }

    /// The span over which origins are spread, beside the clock errors.
    [[nodiscard]] Picoseconds origin_span() const { return clock_.span; }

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

    static Spread spread(const Source* source, Picoseconds span, Skew skew, RandomKey key,
                         RandomKey errors);

    std::vector<Spread> noise_;
    std::vector<Spread> enclaves_;
    Spread clock_;
    std::int64_t ranks_per_node_;
    bool reserved_ = false;
};

}  // namespace detour
