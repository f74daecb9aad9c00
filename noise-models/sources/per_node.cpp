#include <vector>

#include "noise-models/kind.hpp"

namespace detour {
namespace {

class PerNode final : public Source {
  public:
    PerNode(std::vector<SourcePtr> sources, const std::vector<std::int64_t>& counts)
        : sources_(std::move(sources)), counts_(counts) {
        for (std::size_t i = 0; i < sources_.size(); ++i) {
            ends_.push_back((i == 0 ? 0 : ends_.back()) + (counts.empty() ? 1 : counts[i]));
            const Load own = sources_[i]->load();
            worst_ = {.share = std::max(worst_.share, own.share),
                      .burst = std::max(worst_.burst, own.burst),
                      .variance = std::max(worst_.variance, own.variance),
                      .pieces = std::max(worst_.pieces, own.pieces)};
            longest_ = std::max(longest_, sources_[i]->period());
        }
    }

    [[nodiscard]] const Source* on_node(std::int64_t node) const override {
        const auto found = std::ranges::upper_bound(ends_, node % ends_.back());
        return sources_[static_cast<std::size_t>(found - ends_.begin())].get();
    }

    [[nodiscard]] Releases at(RandomKey stream, Picoseconds time) const override {
        return sources_.front()->at(stream, time);
    }
    [[nodiscard]] bool takes_bookmark() const override {
        return std::ranges::any_of(sources_, &Source::takes_bookmark);
    }
    [[nodiscard]] Picoseconds period() const override { return longest_; }
    [[nodiscard]] Load load() const override { return worst_; }

    [[nodiscard]] Split split(const SourcePtr& /*self*/, Pinned pinned) const override {
        std::vector<SourcePtr> staying;
        std::vector<SourcePtr> leaving;
        for (const SourcePtr& source : sources_) {
            const auto [stays, leaves] = source->split(source, pinned);
            const SourcePtr silence = train(source->period(), 1, 0, 0);
            staying.push_back(stays ? stays : silence);
            leaving.push_back(leaves ? leaves : silence);
        }
        return {.pinned = std::make_shared<PerNode>(std::move(staying), counts_),
                .movable = std::make_shared<PerNode>(std::move(leaving), counts_)};
    }

  private:
    std::vector<SourcePtr> sources_;
    std::vector<std::int64_t> counts_;
    std::vector<std::int64_t> ends_;  ///< Past each source's last node, in one round of them.
    Load worst_;
    Picoseconds longest_ = 0;
};

SourcePtr deal_out(std::vector<SourcePtr> sources, const std::vector<std::int64_t>& counts) {
    constexpr std::int64_t most_nodes = std::int64_t{1} << 40;
    const auto plain = [](const SourcePtr& source) {
        return !source->endless() && !source->steady() && source->on_node(0) == source.get();
    };
    require(!sources.empty() && std::ranges::all_of(sources, plain),
            "there are no sources, or one is busy, slow, throttling or per node itself. Give plain "
            "ones.");
    require(
        (counts.empty() || counts.size() == sources.size()) &&
            std::ranges::all_of(counts, [](std::int64_t n) { return n >= 1 && n <= most_nodes; }),
        "the counts do not match the sources. Give each from 1 to 2^40 nodes.");
    return std::make_shared<PerNode>(std::move(sources), counts);
}

}  // namespace

SourceKind kinds::per_node() {
    return {
        .description = "As noise: deals its sources out to the nodes in turn.",
        .parameters = {{"counts", Type::wholes,
                        "The nodes in a row that each source gets. With none, each gets one.",
                        "[]"}},
        .make = [](const auto& given) { return deal_out(given.sources, given.wholes("counts")); },
        .holds_sources = true};
}

}  // namespace detour
