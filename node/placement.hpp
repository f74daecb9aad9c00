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

    /// `part` is that source, or a part of it. Draws follow the thread, wherever its core is.
    [[nodiscard]] Stream noise(std::size_t source, const Source* part, Rank rank,
                               std::int64_t thread) const {
        const std::int64_t index = index_of(rank, thread);
        if (!noise_[source].by_node) {
            Stream stream = noise_[source].stream(index);
            stream.source = part;
            return stream;
        }
        Spread own = noise_[source];
        own.source = part->on_node(rank / ranks_per_node_);
        own.span = own.source->period();
        return own.stream(index);
    }

    /// The shift of that stream, for a source that is the same on all nodes.
    [[nodiscard]] Picoseconds noise_shift(std::size_t source, Rank rank,
                                          std::int64_t thread) const {
        return noise_[source].shift(index_of(rank, thread));
    }

    [[nodiscard]] bool afflicts(std::size_t source, Rank rank) const {
        return noise_[source].source->afflicts(noise_[source].offsets, rank,
                                               rank / ranks_per_node_);
    }

    [[nodiscard]] Stream enclave(std::size_t enclave, std::int64_t node) const {
        Stream stream = enclaves_[enclave].stream(node);
        if (reserved_) stream.shift = origin(node, laps_of_[enclave]);
        if (!own_laps_.empty()) stream.shift += own_laps_[enclave].shift(clock_.skew ? -1 : node);
        return stream;
    }

    /// Without reservations: the span over which an enclave's shifts are spread.
    [[nodiscard]] Picoseconds span_of(std::size_t enclave) const {
        return enclaves_[enclave].span * (own_laps_.empty() ? 1 : own_laps_[enclave].count);
    }

    /// When the node's scheduling periods start.
    [[nodiscard]] Picoseconds origin(std::int64_t node) const { return origin(node, laps_.size()); }

    /// The span over which origins are spread, beside the clock errors.
    [[nodiscard]] Picoseconds origin_span() const { return origin_span_; }

    /// With reservations: whether an enclave's releases, seen from the origin, are the same on
    /// every node. It must have a source.
    [[nodiscard]] bool follows_origin(std::size_t enclave) const;

  private:
    static std::int64_t index_of(Rank rank, std::int64_t thread) { return rank + (thread << 50); }

    struct Spread {
        const Source* source = nullptr;
        Picoseconds span = 1;
        Skew skew;
        RandomKey streams;
        RandomKey offsets;
        RandomKey errors;
        bool by_node = false;

        [[nodiscard]] Picoseconds shift(std::int64_t index) const {
            if (!skew) return offsets.below(index, span);
            const Picoseconds error =
                *skew == 0 ? 0 : round_time(errors.normal(index) * static_cast<double>(*skew));
            return offsets.below(-1, span) + error;
        }

        [[nodiscard]] Stream stream(std::int64_t index) const {
            return {source, skew ? streams : streams.child(index), shift(index)};
        }
    };

    /// The most frequent enclave draws the origin. Each rarer one moves it on by a random number of
    /// whole laps of those before it, so that adding one leaves their phases as they were.
    struct Laps {
        Picoseconds length;
        std::int64_t count;
        RandomKey draws;

        [[nodiscard]] Picoseconds shift(std::int64_t node) const {
            return length * draws.below(node, count);
        }
    };

    [[nodiscard]] Picoseconds origin(std::int64_t node, std::size_t levels) const {
        Picoseconds shift = clock_.stream(node).shift;
        for (const Laps& laps : std::span(laps_).first(levels)) {
            shift += laps.shift(clock_.skew ? -1 : node);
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
    std::vector<Laps> own_laps_;  ///< With allowances, each enclave has a clock of its own instead.
    std::vector<std::size_t> laps_of_;  ///< How many of them shift each enclave's releases.
    Picoseconds origin_span_ = 1;
    std::int64_t ranks_per_node_;
    bool reserved_ = false;
};

}  // namespace detour
