#include "noise-models/kind.hpp"

namespace detour {
namespace {

std::vector<std::int64_t> sorted(const Values& given, const std::string& name) {
    if (!given.has(name)) return {};
    std::vector<std::int64_t> numbers = given.wholes(name);
    std::ranges::sort(numbers);
    require(!numbers.empty() && numbers.front() >= 0,
            "the list of " + name + " is empty or has a negative number. Count them from 0.");
    return numbers;
}

class Slow final : public Source {
  public:
    explicit Slow(const Values& given)
        : speed_(given.real("speed")),
          loss_(speed_),
          ranks_(sorted(given, "ranks")),
          nodes_(sorted(given, "nodes")),
          share_(given.has("share") ? given.real("share") : 1) {
        require(speed_ >= 0.01 && speed_ <= 1,
                "the speed is not from 1% to 100%. Give a share of the usual speed, such as 0.85.");
        require(share_ >= 0 && share_ <= 1, "the share is not from 0 to 100%. Correct it.");
        require(given.has("ranks") + given.has("nodes") + given.has("share") <= 1,
                "ranks, nodes and share each say what is slow. Give only one of them.");
    }

    [[nodiscard]] Releases at(RandomKey /*stream*/, Picoseconds time) const override {
        return {.before = loss_.in(time), .next = speed_ < 1 ? time : never};
    }

    [[nodiscard]] Picoseconds period() const override { return 1; }
    [[nodiscard]] Load load() const override { return {.share = 1 - speed_, .burst = 1}; }
    [[nodiscard]] bool steady() const override { return true; }
    [[nodiscard]] bool permanent() const override { return true; }

    [[nodiscard]] bool afflicts(RandomKey key, Rank rank, std::int64_t node) const override {
        if (!ranks_.empty()) return std::ranges::binary_search(ranks_, rank);
        if (!nodes_.empty()) return std::ranges::binary_search(nodes_, node);
        // Evenly spaced from a random start, so that a machine of any size has its share.
        const auto slow_before = [&, start = key.uniform(0)](std::int64_t count) {
            return std::floor((static_cast<double>(count) * share_) + start);
        };
        return slow_before(node + 1) > slow_before(node);
    }

  private:
    double speed_;
    Loss loss_;
    std::vector<std::int64_t> ranks_;
    std::vector<std::int64_t> nodes_;
    double share_;
};

}  // namespace

SourceKind kinds::slow() {
    return {
        .description = "As noise: a part of the machine that is always slow.",
        .parameters = {{"speed", Type::share, "The share of the usual speed that it has."},
                       {"ranks", Type::wholes, "The slow ranks.", Parameter::optional},
                       {"nodes", Type::wholes, "Or the slow nodes.", Parameter::optional},
                       {"share", Type::share, "Or their share of all nodes.", Parameter::optional}},
        .make = [](const auto& given) { return std::make_shared<Slow>(given); }};
}

}  // namespace detour
