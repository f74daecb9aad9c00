// The layout is that of Graph::serialize_mmap in LogGOPSim's Parser.hpp.

#include <cstring>

#include "core/progress.hpp"
#include "motifs/goal/goal.hpp"
#include "motifs/goal/store.hpp"

namespace detour {
namespace {

class BinaryReader {
  public:
    BinaryReader(const ByteSource& source, const std::string& name) : source_(source) {
        goal_.name = name;
        goal_.has_lines = false;
    }

    Goal read() {
        take<std::uint64_t>();  // The mark of the format.
        ranks_ = take<std::uint32_t>();
        check(ranks_ >= 1 && ranks_ <= Goal::most_ranks, "its number of ranks is impossible");
        take<std::uint16_t>();  // The largest cpu and nic.
        std::vector<std::pair<std::uint64_t, std::uint64_t>> extents;
        for (Rank rank = 0; rank < ranks_; ++rank) {
            const auto begin = take<std::uint64_t>();
            extents.emplace_back(begin, take<std::uint64_t>());
        }
        goal_.blocks.reserve(extents.size());
        for (const auto& [begin, end] : extents) {
            check(begin == offset(), "its table of ranks does not fit its blocks");
            goal_.blocks.push_back(block());
            check(end == offset(), "its table of ranks does not fit its blocks");
        }
        refill();
        check(size_ == 0, "it goes on after the last rank");
        goal_.storage.push_back(store_.memory());
        goal_.number_operations();
        return std::move(goal_);
    }

  private:
    static constexpr std::uint32_t wildcard = ~0U;

    void check(bool sound, const char* fault) const {
        if (sound) return;
        throw Error(goal_.name + ": this output of txt2bin is damaged at byte " +
                    std::to_string(taken_) + ": " + fault +
                    ". Convert the text again, or give it.");
    }

    /// As the file counts, from the end of its mark.
    [[nodiscard]] std::uint64_t offset() const { return taken_ - sizeof(std::uint64_t); }

    void refill() {
        stop_if_asked();
        const std::size_t kept = size_ - at_;
        std::memmove(buffer_.data(), buffer_.data() + at_, kept);
        size_ = kept + source_(std::span(buffer_).subspan(kept));
        at_ = 0;
    }

    template <class Number>
    Number take() {
        if (size_ - at_ < sizeof(Number)) refill();
        check(size_ - at_ >= sizeof(Number), "it is cut short");
        Number value{};
        std::memcpy(&value, &buffer_[at_], sizeof(Number));
        at_ += sizeof(Number);
        taken_ += sizeof(Number);
        return value;
    }

    void operation() {
        take<std::uint32_t>();  // Its needs, which LogGOPSim's --save-mem counts down in the file.
        const auto type = take<std::uint8_t>();
        const auto peer = take<std::uint32_t>();
        const auto amount = take<std::uint64_t>();
        const auto tag = take<std::uint32_t>();
        check(type >= 1 && type <= 3, "an operation is no send, recv or calc");
        GoalBlock::Shared& op = shared_.emplace_back();
        op.kind = static_cast<GoalOp::Kind>(type - 1);
        op.cpu = take<std::uint8_t>();
        op.nic = take<std::uint8_t>();
        goal_.cpus = std::max(goal_.cpus, op.cpu + 1);
        goal_.nics = std::max(goal_.nics, op.nic + 1);
        if (op.kind == GoalOp::calc) {
            check(amount < time_limit / 1000, "a calc takes over 106 days");
            values_.push_back(op.hold_time(static_cast<std::int64_t>(amount)));
            return;
        }
        const bool receives = op.kind == GoalOp::recv;
        check(peer < ranks_ || (receives && peer == wildcard), "a message names no rank");
        check(receives || tag != wildcard, "a send has the wildcard for its tag");
        check(amount < GoalOp::size_limit, "a message is impossibly large");
        op.amount = static_cast<Bytes>(amount);
        op.tag = tag == wildcard ? any : std::int64_t{tag};
        values_.push_back(static_cast<std::int32_t>(peer));
    }

    GoalBlock block() {
        values_.clear();
        shared_.clear();
        edges_.clear();
        const auto count = take<std::uint32_t>();
        check(count < GoalBlock::on_start, "a rank has too many operations");
        // The operations that need none, which follow from the edges.
        for (auto left = take<std::uint32_t>(); left > 0; --left) take<std::uint32_t>();
        // Each operation has a run of the edges that its end frees, and one of those on its start.
        std::vector<std::uint32_t> run_ends;
        std::uint64_t edges = 0;
        for (std::uint32_t op = 0; op < count; ++op) {
            operation();
            for (int run = 0; run < 2; ++run) {
                const auto length = take<std::uint32_t>();
                check(take<std::uint32_t>() == edges && edges + length < GoalBlock::on_start,
                      "an operation's dependencies are misplaced");
                run_ends.push_back(static_cast<std::uint32_t>(edges += length));
            }
            shared_.back().edges_end = run_ends.back();
        }
        for (std::size_t run = 0; run < run_ends.size(); ++run) {
            while (edges_.size() < run_ends[run]) {
                const auto later = take<std::uint32_t>();
                check(later < count, "a dependency names no operation");
                edges_.push_back(later | (run % 2 == 1 ? GoalBlock::on_start : 0));
            }
        }
        const GoalBlock block{values_.data(), shared_.data(), edges_.data(), count};
        if (std::ranges::any_of(block.unmet_needs(), [](std::uint32_t left) { return left > 0; })) {
            throw Error(goal_.name + ": rank " + std::to_string(goal_.ranks()) +
                        ": its dependencies form a cycle. Give the text, to learn the line.");
        }
        return store_.keep(block);
    }

    const ByteSource& source_;
    std::vector<char> buffer_ = std::vector<char>(1 << 20);
    std::size_t at_ = 0;
    std::size_t size_ = 0;
    std::uint64_t taken_ = 0;
    Rank ranks_ = 0;
    Goal goal_;
    GoalStore store_;

    // The open block.
    std::vector<std::int32_t> values_;
    std::vector<GoalBlock::Shared> shared_;
    std::vector<std::uint32_t> edges_;
};

}  // namespace

Goal read_binary_goal(const ByteSource& source, const std::string& name) {
    return BinaryReader(source, name).read();
}

}  // namespace detour
