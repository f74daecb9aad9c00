#include <future>

#include "motifs/goal/dealer.hpp"
#include "motifs/goal/echo.hpp"
#include "motifs/goal/goal.hpp"
#include "motifs/goal/labels.hpp"
#include "motifs/goal/lexer.hpp"
#include "motifs/goal/store.hpp"

namespace detour {
namespace {

/// More would only wait for the one pass over the file.
constexpr int most_workers = 16;

/// `keyword` is in lower case.
bool is(std::string_view word, std::string_view keyword) {
    return std::ranges::equal(word, keyword, [](char a, char b) { return (a | ' ') == (b | ' '); });
}

/// What one stretch of a file holds.
struct Piece {
    std::vector<std::pair<Rank, GoalBlock>> blocks;
    std::shared_ptr<void> storage;
    int cpus = 1;
    int nics = 1;
    std::uint32_t lines = 0;
};

class GoalReader {
  public:
    /// `ranks` is 0 for the reader that gets the line of num_ranks.
    GoalReader(ByteSource source, const std::string& name, Rank ranks = 0)
        : in_(std::move(source), name), ranks_(ranks), seen_(static_cast<std::size_t>(ranks)) {}

    /// Begins a stretch, and reads no further than the line of num_ranks.
    Rank start() {
        in_.start();
        while (!in_.at_end() && ranks_ == 0) read_line();
        if (ranks_ == 0)
            in_.fail("there is no num_ranks, so this is no GOAL text. Check the name.");
        return ranks_;
    }

    Piece finish() {
        while (!in_.at_end()) read_line();
        if (rank_ != nobody)
            fail("the file ends before this rank's }. Copy it again, or close the block.");
        piece_.storage = store_.memory();
        piece_.lines = in_.line() - 1;
        return std::exchange(piece_, {});
    }

  private:
    struct Dependency {
        std::uint32_t later;
        std::uint32_t earlier;
        std::uint32_t flag;
        std::uint32_t line;
    };

    /// Where the lexer stood after a block's {.
    struct Opening {
        std::string_view text;
        std::uint64_t fills;
        std::uint32_t line;
    };

    void read_line() {
        for (std::string_view word = in_.word(); !word.empty();) word = statement(word);
        in_.next_line();
    }

    [[noreturn]] void fail_at(std::uint32_t line, const std::string& message) const {
        in_.fail_at(line,
                    rank_ == nobody ? message : "rank " + std::to_string(rank_) + ": " + message);
    }

    [[noreturn]] void fail(const std::string& message) const { fail_at(in_.line(), message); }

    [[noreturn]] void expected(const std::string& what, std::string_view found) const {
        fail("expected " + what + ", but found " +
             (found.empty() ? "the line's end" : excerpt(found)) + ". Correct the line.");
    }

    std::int64_t number(std::string_view word, std::int64_t least, std::int64_t end,
                        const char* what) const {
        std::int64_t value = 0;
        bool digits = !word.empty() && word.size() <= 18;
        for (std::size_t i = 0; digits && i < word.size(); ++i) {
            digits = word[i] >= '0' && word[i] <= '9';
            value = (value * 10) + (word[i] - '0');
        }
        if (!digits) value = word == "-1" ? -1 : -2;
        if (value < least || value >= end) {
            expected(std::string(what) + " from " + std::to_string(least) + " to " +
                         std::to_string(end - 1),
                     word);
        }
        return value;
    }

    /// The next word. A keyword may follow a number with no space, as in ATLAHS's "cpu 2nic 0".
    std::string_view number_word() {
        const std::string_view word = in_.word();
        if (word.size() < 4 || word.back() <= '9') return word;
        const std::string_view rest = word.substr(word.size() - 3);
        if (!is(rest, "tag") && !is(rest, "cpu") && !is(rest, "nic")) return word;
        in_.give_back(rest.size());
        return word.substr(0, word.size() - rest.size());
    }

    /// Schedgen prints the wildcard without a sign, in 64 bits or, in ATLAHS's version, in 32.
    std::int64_t tag(std::string_view word, GoalOp::Kind kind) const {
        const auto bits = word == "-1" ? ~std::uint64_t{0} : as_number<std::uint64_t>(word);
        if (!bits) expected("a tag from 0 to 2^64 - 1", word);
        const std::int64_t value =
            *bits == ~std::uint32_t{0} ? any : static_cast<std::int64_t>(*bits);
        if (value == any && kind == GoalOp::send)
            fail("the tag " + excerpt(word) +
                 " stands for any, which only a recv may take. Give another.");
        return value;
    }

    /// Reads the statement that starts with `word`, and returns the word after it.
    std::string_view statement(std::string_view word) {
        if (rank_ == nobody) return outside_block(word);
        if (word == "}") {
            close_block();
            return in_.word();
        }
        if (const auto kind = kind_of(word)) return operation(*kind);
        const std::uint32_t label = labels_.number(word);
        word = in_.word();
        if (word == ":") {
            if (labels_[label].op >= 0)
                fail("the label " + excerpt(labels_[label].name) + " is used twice. Rename one.");
            labels_[label].op = std::ssize(values_);
            word = in_.word();
            if (const auto kind = kind_of(word)) return operation(*kind);
            expected("send, recv or calc", word);
        }
        const bool on_start = is(word, "irequires");
        if (!on_start && !is(word, "requires"))
            expected("':', requires or irequires after " + excerpt(labels_[label].name), word);
        word = in_.word();
        if (word.empty()) expected("a label", word);
        dependencies_.push_back(
            {label, labels_.number(word), on_start ? GoalBlock::on_start : 0, in_.line()});
        return in_.word();
    }

    std::string_view outside_block(std::string_view word) {
        if (is(word, "num_ranks") && ranks_ == 0) {
            ranks_ = number(in_.word(), 1, Goal::most_ranks + 1, "a number of ranks");
            seen_.resize(static_cast<std::size_t>(ranks_));
        } else if (ranks_ == 0) {
            // A title may stand before the schedule.
            if (is(word, "rank")) fail("num_ranks must come before the first rank. Add it.");
            while (!in_.word().empty()) {
            }
        } else if (is(word, "rank")) {
            rank_ = number(in_.word(), 0, ranks_, "a rank");
            if (seen_[static_cast<std::size_t>(rank_)])
                fail("it has a block already. Merge the two.");
            seen_[static_cast<std::size_t>(rank_)] = true;
            first_line_ = in_.line();
            for (word = in_.word(); word.empty() && !in_.at_end(); word = in_.word())
                in_.next_line();
            if (word != "{") expected("{", word);
            open_block();
        } else {
            expected("rank", word);
        }
        return in_.word();
    }

    void open_block() {
        opening_ = {in_.ahead(), in_.fills(), in_.line()};
        const std::size_t length = echo_.hear(opening_.text, ranks_);
        if (length == 0 || opening_.line - first_line_ != echo_head_) return;
        in_.skip(length, echo_.line_ends());
        piece_.blocks.emplace_back(std::exchange(rank_, nobody), store_.keep_values(echo_.block()))
            .second.line = first_line_;
    }

    /// Whether all of the open block so far is still in the lexer's memory.
    [[nodiscard]] bool has_text() const { return in_.fills() == opening_.fills; }

    /// The word of the newest operation's peer or time.
    std::string_view value_word() {
        const std::string_view word = number_word();
        if (has_text() && !word.empty() && word.front() != '-') {
            const auto begin = static_cast<std::uint32_t>(word.data() - opening_.text.data());
            digits_.push_back({static_cast<std::uint32_t>(values_.size() - 1), begin,
                               begin + static_cast<std::uint32_t>(word.size())});
        }
        return word;
    }

    static std::optional<GoalOp::Kind> kind_of(std::string_view word) {
        if (word.size() != 4) return std::nullopt;
        if (is(word, "send")) return GoalOp::send;
        if (is(word, "recv")) return GoalOp::recv;
        return is(word, "calc") ? std::optional(GoalOp::calc) : std::nullopt;
    }

    std::string_view operation(GoalOp::Kind kind) {
        GoalBlock::Shared& op = shared_.emplace_back();
        std::int32_t& value = values_.emplace_back();
        op.kind = kind;
        op.line = in_.line() - first_line_;
        const std::int64_t least = kind == GoalOp::recv ? any : 0;
        std::string_view word = kind == GoalOp::calc ? value_word() : number_word();
        if (kind == GoalOp::calc) {
            value = op.hold_time(number(word, 0, time_limit / 1000, "nanoseconds"));
        } else {
            const bool with_unit = !word.empty() && (word.back() | ' ') == 'b';
            op.amount = number(word.substr(0, word.size() - (with_unit ? 1 : 0)), 0,
                               GoalOp::size_limit, "bytes");
            word = in_.word();
            if (!with_unit && is(word, "b")) word = in_.word();
            const char* const way = kind == GoalOp::send ? "to" : "from";
            if (!is(word, way)) expected(way, word);
            value = static_cast<std::int32_t>(number(value_word(), least, ranks_, "a rank"));
        }
        for (word = in_.word(); !word.empty() && word != "}"; word = in_.word()) {
            if (is(word, "tag") && kind != GoalOp::calc) {
                op.tag = tag(number_word(), kind);
            } else if (is(word, "cpu")) {
                op.cpu = static_cast<std::uint16_t>(
                    number(number_word(), 0, GoalOp::most_cpus, "a cpu"));
                piece_.cpus = std::max(piece_.cpus, op.cpu + 1);
            } else if (is(word, "nic")) {
                op.nic =
                    static_cast<std::uint8_t>(number(number_word(), 0, GoalOp::most_nics, "a nic"));
                piece_.nics = std::max(piece_.nics, op.nic + 1);
            } else {
                expected("tag, cpu, nic or the line's end", word);
            }
        }
        if (values_.size() >= GoalBlock::on_start)
            fail("there are too many operations. Split the schedule.");
        return word;
    }

    void close_block() {
        if (dependencies_.size() >= GoalBlock::on_start)
            fail("there are too many dependencies. Split the schedule.");
        bool forward = true;
        for (Dependency& dependency : dependencies_) {
            for (std::uint32_t* end : {&dependency.later, &dependency.earlier}) {
                if (labels_[*end].op < 0) {
                    fail_at(dependency.line, "there is no label " + excerpt(labels_[*end].name) +
                                                 " in this rank. Define it, or correct the name.");
                }
                *end = static_cast<std::uint32_t>(labels_[*end].op);
            }
            ++shared_[dependency.earlier].edges_end;
            forward = forward && dependency.earlier < dependency.later;
        }
        // Counts become the starts of the runs of edges, and filling them makes them ends.
        std::uint32_t start = 0;
        for (GoalBlock::Shared& op : shared_) {
            const std::uint32_t count = op.edges_end;
            op.edges_end = start;
            start += count;
        }
        edges_.resize(start);
        for (const Dependency& each : dependencies_)
            edges_[shared_[each.earlier].edges_end++] = each.later | each.flag;
        const GoalBlock block{values_.data(), shared_.data(), edges_.data(),
                              static_cast<std::uint32_t>(values_.size()), first_line_};
        if (!forward) require_no_cycle(block);
        piece_.blocks.emplace_back(rank_, store_.keep(block));
        if (has_text()) {
            const std::string_view text(opening_.text.begin(), in_.ahead().begin());
            echo_.remember(text, in_.line() - opening_.line, digits_, piece_.blocks.back().second);
            echo_head_ = opening_.line - first_line_;
        }
        digits_.clear();
        values_.clear();
        shared_.clear();
        dependencies_.clear();
        labels_.clear();
        rank_ = nobody;
    }

    void require_no_cycle(const GoalBlock& block) {
        const std::vector<std::uint32_t> needs = block.unmet_needs();
        if (std::ranges::all_of(needs, [](std::uint32_t left) { return left == 0; })) return;
        // Going from a blocked operation to one that blocks it ends up on the cycle.
        std::vector<const Dependency*> blocker(block.count);
        const Dependency* at = nullptr;
        for (const Dependency& each : dependencies_) {
            if (needs[each.earlier] > 0) at = blocker[each.later] = &each;
        }
        for (std::size_t step = 0; at != nullptr && step < block.count; ++step)
            at = blocker[at->earlier];
        fail_at(at != nullptr ? at->line : in_.line(),
                "this dependency is part of a cycle, so its operations can never start. "
                "Remove one of them.");
    }

    GoalLexer in_;
    Rank ranks_;
    Piece piece_;
    GoalStore store_;
    std::vector<bool> seen_;
    GoalEcho echo_;
    std::uint32_t echo_head_ = 0;  ///< The line ends between its word "rank" and its {.

    // The open block.
    Rank rank_ = nobody;
    std::uint32_t first_line_ = 0;
    Opening opening_{};
    std::vector<GoalEcho::Digits> digits_;
    Labels labels_;
    std::vector<std::int32_t> values_;
    std::vector<GoalBlock::Shared> shared_;
    std::vector<Dependency> dependencies_;
    std::vector<std::uint32_t> edges_;
};

/// By their places in the file.
using Pieces = std::map<std::size_t, Piece>;

Goal joined(const std::string& name, Rank ranks, const Pieces& pieces) {
    Goal goal;
    goal.name = name;
    goal.blocks.resize(static_cast<std::size_t>(ranks));
    std::int64_t lines = 0;
    for (const auto& [number, piece] : pieces) {
        for (const auto& [rank, block] : piece.blocks) {
            GoalBlock& place = goal.blocks[static_cast<std::size_t>(rank)];
            if (place.line != 0) throw Error("a rank has two blocks");
            place = block;
            place.line += static_cast<std::uint32_t>(lines);
        }
        lines += piece.lines;
        if (lines >= std::int64_t{1} << 32) throw Error("there are too many lines");
        goal.storage.push_back(piece.storage);
        goal.cpus = std::max(goal.cpus, piece.cpus);
        goal.nics = std::max(goal.nics, piece.nics);
    }
    goal.number_operations();
    return goal;
}

/// Reads stretches until none is left. If this reads the line of num_ranks, `begun` hears that
/// number, and whether more stretches may follow.
Pieces read_stretches(GoalDealer& dealer, const std::string& name, Rank ranks,
                      const std::function<void(Rank, bool)>& begun = {}) {
    GoalDealer::Hand hand(dealer);
    GoalReader reader([&](std::span<char> room) { return hand.read(room); }, name, ranks);
    Pieces pieces;
    while (hand.draw()) {
        ranks = reader.start();
        if (hand.number() == 0) begun(ranks, !hand.is_last());
        pieces[hand.number()] = reader.finish();
    }
    return pieces;
}

}  // namespace

Goal read_goal(const ByteSource& source, const std::string& name, int workers) {
    if (workers == 1) {
        GoalReader reader(source, name);
        const Rank ranks = reader.start();
        Pieces pieces;
        pieces[0] = reader.finish();
        return joined(name, ranks, pieces);
    }
    GoalDealer dealer(source);
    Rank ranks = 0;
    std::vector<std::future<Pieces>> others;
    Pieces pieces = read_stretches(dealer, name, 0, [&](Rank found, bool more) {
        ranks = found;
        while (more && std::ssize(others) + 1 < std::min(workers, most_workers)) {
            others.push_back(std::async(std::launch::async, [&, watcher = watched_by] {
                watched_by = watcher;
                return read_stretches(dealer, name, ranks);
            }));
        }
    });
    for (std::future<Pieces>& other : others) pieces.merge(other.get());
    return joined(name, ranks, pieces);
}

}  // namespace detour
