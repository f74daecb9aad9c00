#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

#include "core/time.hpp"

namespace detour {

/// What a random stream is for. The values are part of every seed's results: never renumber.
enum class Purpose : std::uint8_t {
    noise = 1,
    enclave = 2,
    clock = 3,
    compute = 4,
    latency = 5,
    tick = 6
};

/// Counter-based random numbers: a draw is a pure function of the key and the counter, so no
/// result depends on the order in which threads ask. The mixer is SplitMix64's.
class RandomKey {
  public:
    RandomKey() = default;
    RandomKey(std::uint64_t seed, Purpose purpose)
        : value_(mix(mix(seed + golden) + static_cast<std::uint64_t>(purpose))) {}

    /// An independent stream for one source, rank, node, ...
    [[nodiscard]] RandomKey child(std::int64_t index) const {
        RandomKey key;
        key.value_ = mix(value_ ^ mix(static_cast<std::uint64_t>(index) + golden));
        return key;
    }

    [[nodiscard]] RandomKey child(std::string_view name) const {
        RandomKey key = child(-1);
        for (const char letter : name) key = key.child(static_cast<unsigned char>(letter));
        return key;
    }

    [[nodiscard]] std::uint64_t bits(std::int64_t counter) const {
        return mix(value_ + (golden * (static_cast<std::uint64_t>(counter) + 1)));
    }

    /// Uniform on [0, bound).
    [[nodiscard]] std::int64_t below(std::int64_t counter, std::int64_t bound) const {
        return static_cast<std::int64_t>((Wide{bits(counter)} * bound) >> 64);
    }

    /// Uniform on the open interval (0, 1).
    [[nodiscard]] double uniform(std::int64_t counter) const {
        return (static_cast<double>(bits(counter) >> 12) + 0.5) * 0x1p-52;
    }

    [[nodiscard]] double exponential(std::int64_t counter) const {
        return -std::log(uniform(counter));
    }

    /// The cosine of a uniform angle, independent of `uniform(counter)`.
    [[nodiscard]] double cosine(std::int64_t counter) const {
        return std::cos(std::numbers::pi * uniform(-2 - counter));
    }

    /// Standard normal (Box and Muller), never beyond 8.6.
    [[nodiscard]] double normal(std::int64_t counter) const {
        return std::sqrt(2 * exponential(counter)) * cosine(counter);
    }

    bool operator==(const RandomKey&) const = default;

  private:
    static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

    static std::uint64_t mix(std::uint64_t x) {
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
        x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
        return x ^ (x >> 31);
    }

    std::uint64_t value_ = 0;
};

}  // namespace detour
