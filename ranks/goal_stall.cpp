#include "ranks/goal_stall.hpp"

namespace detour {
namespace {

constexpr std::int64_t most_named = 8;

std::string tag_of(const GoalOp& op) {
    return op.tag == any ? "any tag" : "tag " + std::to_string(static_cast<std::uint64_t>(op.tag));
}

std::string peer_of(const GoalOp& op) {
    return op.peer == any ? "any rank" : "rank " + std::to_string(op.peer);
}

std::string and_others(std::int64_t count) {
    return count > 1 ? ", and " + std::to_string(count - 1) + " more" : "";
}

/// A line for each of the first ranks, and one with the numbers of the others.
std::string listed(const auto& by_rank, const auto& line_of) {
    std::string lines;
    std::vector<std::pair<Rank, Rank>> runs;
    for (std::int64_t named = 0; const auto& [rank, left] : by_rank) {
        if (++named <= most_named) {
            lines += line_of(rank, left) + ".\n";
        } else if (!runs.empty() && runs.back().second + 1 == rank) {
            runs.back().second = rank;
        } else {
            runs.emplace_back(rank, rank);
        }
    }
    if (runs.empty()) return lines;
    lines += "So do " + std::to_string(std::ssize(by_rank) - most_named) + " more ranks: ";
    for (std::int64_t named = 0; const auto& [first, last] : runs) {
        if (named > 0) lines += ", ";
        if (++named > most_named) return lines + "and others.\n";
        lines += std::to_string(first) + (last > first ? "-" + std::to_string(last) : "");
    }
    return lines + ".\n";
}

}  // namespace

void GoalStall::add_unmatched(Rank rank, std::uint32_t op) {
    const GoalOp unmatched = goal_[rank][op];
    const bool blocks = unmatched.kind == GoalOp::recv || unmatched.amount > largest_eager_;
    Left& left = (blocks ? waiting_ : sending_).try_emplace(rank, Left{op, 0}).first->second;
    left = {std::min(left.op, op), left.count + 1};
}

std::string GoalStall::waits(Rank rank, Left left) const {
    const GoalOp op = goal_[rank][left.op];
    const std::string what = op.kind == GoalOp::recv ? "a message from " + peer_of(op)
                                                     : peer_of(op) + " to receive its " +
                                                           std::to_string(op.amount) + " bytes";
    return goal_.place(rank, left.op) + " waits for ever for " + what + " with " + tag_of(op) +
           and_others(left.count);
}

std::string GoalStall::sends(Rank rank, Left left) const {
    const GoalOp op = goal_[rank][left.op];
    return goal_.place(rank, left.op) + " sends a message that " + peer_of(op) +
           " never receives, with " + tag_of(op) + and_others(left.count);
}

void GoalStall::require_none() const {
    if (waiting_.empty() && sending_.empty()) return;
    std::string message =
        listed(waiting_, [this](Rank rank, Left left) { return waits(rank, left); }) +
        listed(sending_, [this](Rank rank, Left left) { return sends(rank, left); });
    if (!waiting_.empty()) message += "The schedule deadlocks. ";
    message +=
        "Check that each send has a recv with its source and tag, and that neither waits for the "
        "other.";
    const auto in_send = [this](const auto& each) {
        return goal_[each.first][each.second.op].kind == GoalOp::send;
    };
    if (std::ranges::any_of(waiting_, in_send)) {
        message += " A send of more than S = " + std::to_string(largest_eager_) +
                   " bytes waits for its recv, so raise S if the schedule relies on buffering.";
    }
    throw Error(message);
}

}  // namespace detour
