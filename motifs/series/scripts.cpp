#include "motifs/series/series.hpp"

#include <utility>

namespace detour {
namespace {

/// A line of the series is a part's number above so many bits, and that part's line.
constexpr int line_bits = 40;

/// Turns a part's steps into those of the series.
struct Part {
    std::int64_t number;
    std::int64_t count;

    /// The parts' contexts take turns, and keep their signs.
    [[nodiscard]] Op labelled(Op op) const {
        const std::int64_t context = (op.context * count) + number;
        if (!std::in_range<std::int32_t>(context))
            throw Error("app: the series has too many parts for its communicators. Give fewer.");
        op.context = static_cast<std::int32_t>(context);
        op.line += number << line_bits;
        return op;
    }
};

Script in_background(Script script, Part part) {
    while (const Op* op = script.next()) co_yield part.labelled(*op);
}

Script one_after_another(const std::vector<Scripts>* parts, Rank rank) {
    // A request that a part never waits for may complete during a later one, so it keeps its
    // number.
    std::int32_t first_request = 0;
    for (Part part{0, std::ssize(*parts)}; part.number < part.count; ++part.number) {
        Script script = (*parts)[static_cast<std::size_t>(part.number)].of(rank);
        std::vector<bool> open;
        while (const Op* own = script.next()) {
            Op op = part.labelled(*own);
            if (op.request >= 0) {
                const auto request = static_cast<std::size_t>(op.request);
                if (request >= open.size()) open.resize(request + 1);
                open[request] = op.kind != Op::wait;
                op.request += first_request;
            }
            Script beside;
            if (op.kind == Op::background) {
                beside = in_background(std::move(*op.script), part);
                op.script = &beside;
            }
            co_yield op;
        }
        while (!open.empty() && !open.back()) open.pop_back();
        first_request += static_cast<std::int32_t>(open.size());
    }
}

}  // namespace

Scripts in_series(const std::vector<Scripts>& parts) {
    const auto shared = std::make_shared<const std::vector<Scripts>>(parts);
    Scripts series = parts.at(0);
    series.of = [shared](Rank rank) { return one_after_another(shared.get(), rank); };
    series.place = [shared](Rank rank, std::int64_t line) {
        const Scripts& part = shared->at(static_cast<std::size_t>(line >> line_bits));
        return part.place(rank, line & ((std::int64_t{1} << line_bits) - 1));
    };
    series.ops = 0;
    series.traces.clear();
    for (const Scripts& part : parts) {
        series.ops += part.ops;
        series.traces.insert(series.traces.end(), part.traces.begin(), part.traces.end());
        if (!series.ordered()) series.why_ordered = part.why_ordered;
    }
    if (std::ranges::any_of(parts, [](const Scripts& part) { return part.traces.empty(); }))
        series.traces.clear();
    return series;
}

}  // namespace detour
