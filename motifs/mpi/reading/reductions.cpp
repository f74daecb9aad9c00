#include <algorithm>
#include <optional>

#include "motifs/mpi/reading/table.hpp"

namespace detour::reading {
namespace {

using Rows = std::vector<std::int64_t>;

constexpr std::int64_t length_bytes = 8;

/// For each bit, a rank that has it sends a length and a pickle to the rank that lacks it.
std::vector<std::pair<Kind, std::int64_t>> pattern_of(const Communicator& on, std::int64_t place) {
    std::vector<std::pair<Kind, std::int64_t>> pattern;
    for (std::int64_t bit = 1; bit < on.size(); bit *= 2) {
        if ((place ^ bit) >= on.size()) continue;
        const Kind kind = (place & bit) != 0 ? Kind::isend : Kind::irecv;
        pattern.insert(pattern.end(), 2, {kind, on.member(place ^ bit)});
    }
    return pattern;
}

/// Each member's last message of each reduction, if all the communicator's messages fit.
Rows reductions_in(Table& table, const Communicator& on, const Rows& messages) {
    Rows lasts;
    for (std::int64_t place = 0; place < on.size(); ++place) {
        const auto rank = static_cast<std::size_t>(on.member(place));
        const std::span own(std::ranges::lower_bound(messages, table.starts[rank]),
                            std::ranges::lower_bound(messages, table.starts[rank + 1]));
        const auto pattern = pattern_of(on, place);
        if (pattern.empty() || own.empty() || own.size() % pattern.size() != 0) return {};
        for (std::size_t i = 0; i < own.size(); ++i) {
            const std::size_t step = i % pattern.size();
            if (std::pair(table.kind_of(own[i]), table.at(own[i], Table::peer)) != pattern[step])
                return {};
            // Each reduction takes the next tag.
            if (step == 0 && i > 0 &&
                table.at(own[i], Table::tag) == table.at(own[i - pattern.size()], Table::tag))
                return {};
            if (step + 1 == pattern.size()) lasts.push_back(own[i]);
        }
    }
    return lasts;
}

}  // namespace

void join_reductions(Table& table, const std::deque<Communicator>& communicators) {
    // The messages of each communicator but the world, while they are blocking and in pairs.
    std::vector<std::optional<Rows>> candidates(communicators.size(), Rows());
    candidates.front().reset();
    for (std::int64_t row = 0; row < table.rows(); ++row) {
        if (table.kind_of(row) != Kind::isend && table.kind_of(row) != Kind::irecv) continue;
        auto& messages = candidates[static_cast<std::size_t>(table.at(row, Table::communicator))];
        if (!messages) continue;
        const bool is_length = messages->size() % 2 == 0;
        messages->push_back(row);
        if (table.kind_of(row + 1) != Kind::wait ||
            (is_length && table.at(row, Table::size) != length_bytes))
            messages.reset();
    }
    for (const Communicator& on : communicators) {
        const auto& messages = candidates[static_cast<std::size_t>(on.index)];
        if (!messages) continue;
        const Rows lasts = reductions_in(table, on, *messages);
        if (lasts.empty()) continue;
        for (const std::int64_t message : *messages) {
            for (const std::int64_t row : {message, message + 1}) {
                table.at(row, Table::kind) = static_cast<std::int64_t>(Kind::compute);
                table.at(row, Table::request) = Table::no_request;
            }
        }
        for (const std::int64_t row : lasts) {
            table.at(row, Table::kind) = static_cast<std::int64_t>(Kind::reduce);
            table.at(row, Table::peer) = 0;
        }
    }
}

}  // namespace detour::reading
