#include <ostream>

#include "core/progress.hpp"
#include "motifs/goal/goal.hpp"

namespace detour {

void write_goal(const Goal& goal, std::ostream& out) {
    out << "num_ranks " << goal.ranks() << '\n';
    for (Rank rank = 0; rank < goal.ranks(); ++rank) {
        stop_if_asked();
        const GoalBlock& block = goal[rank];
        out << "\nrank " << rank << " {\n";
        for (std::uint32_t index = 0; index < block.count; ++index) {
            const GoalOp op = block[index];
            out << 'l' << index << ": ";
            if (op.kind == GoalOp::calc) {
                out << "calc " << op.amount / 1000;
            } else {
                out << (op.kind == GoalOp::send ? "send " : "recv ") << op.amount
                    << (op.kind == GoalOp::send ? "b to " : "b from ") << op.peer << " tag "
                    << static_cast<std::uint64_t>(op.tag);
            }
            if (op.cpu > 0) out << " cpu " << op.cpu;
            if (op.nic > 0) out << " nic " << int{op.nic};
            out << '\n';
            for (const std::uint32_t edge : block.edges_from(index)) {
                out << 'l' << (edge & ~GoalBlock::on_start)
                    << ((edge & GoalBlock::on_start) != 0 ? " irequires l" : " requires l") << index
                    << '\n';
            }
        }
        out << "}\n";
    }
}

void write_goal(const Scripts& scripts, std::ostream& out) {
    // GOAL has no communicators, so the tags of all but the world's move above MPI's usual range.
    std::map<std::pair<std::int32_t, std::int64_t>, std::int64_t> tags;
    const auto tag_of = [&](const Op& op) {
        if (op.context == 0 || op.tag == any) return op.tag;
        const auto next = static_cast<std::int64_t>((1U << 30U) + tags.size());
        return tags.try_emplace({op.context, op.tag}, next).first->second;
    };
    out << "num_ranks " << scripts.ranks << '\n';
    for (Rank rank = 0; rank < scripts.ranks; ++rank) {
        out << "\nrank " << rank << " {\n";
        std::map<std::int32_t, std::int64_t> labels;
        std::vector<std::int64_t> awaited;
        std::int64_t label = 0;
        Script script = scripts.of(rank);
        while (const Op* op = script.next()) {
            stop_if_asked();
            if (op->kind == Op::wait) awaited.push_back(labels[op->request]);
            if (op->kind > Op::receive || (op->kind == Op::compute && op->amount == 0)) continue;
            out << 'l' << ++label << ": ";
            if (op->kind == Op::compute) {
                out << "calc " << scale(op->amount, 1, 1000) << '\n';
            } else {
                // LogGOPSim cannot send 0 bytes, and 1 byte costs the same.
                out << (op->kind == Op::send ? "send " : "recv ") << std::max<Bytes>(op->amount, 1)
                    << (op->kind == Op::send ? "b to " : "b from ") << op->peer << " tag "
                    << tag_of(*op) << '\n';
                labels[op->request] = label;
            }
            if (label > 1 && std::ranges::count(awaited, label - 1) == 0) {
                out << 'l' << label << " irequires l" << label - 1 << '\n';
            }
            for (const std::int64_t earlier : awaited)
                out << 'l' << label << " requires l" << earlier << '\n';
            awaited.clear();
        }
        out << "}\n";
    }
}

}  // namespace detour
