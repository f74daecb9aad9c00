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

namespace {

/// Writes scripts as GOAL, rank after rank.
class ScriptWriter {
  public:
    explicit ScriptWriter(std::ostream& out) : out_(&out) {}

    void write_rank(Rank rank, Script script) {
        *out_ << "\nrank " << rank << " {\n";
        label_ = 0;
        write(std::move(script), {});
        *out_ << "}\n";
    }

  private:
    using Labels = std::vector<std::int64_t>;

    /// What the next operation comes after.
    struct Position {
        std::int64_t last = 0;  ///< It follows this one's start, unless this is 0.
        Labels awaited;
    };

    /// Returns what the script's end requires. One in the background is a branch of the graph.
    // NOLINTNEXTLINE(misc-no-recursion): a script in the background starts no other.
    Labels write(Script script, Position at) {
        std::map<std::int32_t, Labels> requests;
        while (const Op* op = script.next()) {
            stop_if_asked();
            if (op->kind == Op::background) {
                requests[op->request] = write(std::move(*op->script), at);
            } else if (op->kind == Op::wait) {
                const Labels done = std::exchange(requests[op->request], {});
                at.awaited.insert(at.awaited.end(), done.begin(), done.end());
            } else if (op->kind == Op::send || op->kind == Op::receive ||
                       (op->kind == Op::compute && op->amount > 0)) {
                write(*op, at);
                at = {label_, {}};
                const bool at_once = op->mode == Op::Mode::buffered || op->kind == Op::compute;
                if (!at_once) requests[op->request] = {label_};
            }
        }
        return at.awaited;
    }

    void write(const Op& op, const Position& at) {
        *out_ << 'l' << ++label_ << ": ";
        if (op.kind == Op::compute) {
            *out_ << "calc " << scale(op.amount, 1, 1000);
        } else {
            // LogGOPSim cannot send 0 bytes, and 1 byte costs the same.
            *out_ << (op.kind == Op::send ? "send " : "recv ") << std::max<Bytes>(op.amount, 1)
                  << (op.kind == Op::send ? "b to " : "b from ") << op.peer << " tag "
                  << tag_of(op);
        }
        *out_ << '\n';
        if (at.last != 0 && std::ranges::count(at.awaited, at.last) == 0)
            *out_ << 'l' << label_ << " irequires l" << at.last << '\n';
        for (const std::int64_t earlier : at.awaited)
            *out_ << 'l' << label_ << " requires l" << earlier << '\n';
    }

    /// GOAL has no communicators, so the tags of all but the world's move above MPI's usual range.
    std::int64_t tag_of(const Op& op) {
        if (op.context == 0 || op.tag == any) return op.tag;
        const auto next = static_cast<std::int64_t>((1U << 30U) + tags_.size());
        return tags_.try_emplace({op.context, op.tag}, next).first->second;
    }

    std::ostream* out_;
    std::map<std::pair<std::int32_t, std::int64_t>, std::int64_t> tags_;
    std::int64_t label_ = 0;
};

}  // namespace

void write_goal(const Scripts& scripts, std::ostream& out) {
    out << "num_ranks " << scripts.ranks << '\n';
    ScriptWriter writer(out);
    for (Rank rank = 0; rank < scripts.ranks; ++rank) writer.write_rank(rank, scripts.of(rank));
}

}  // namespace detour
