#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "motifs/patterns/pattern.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

struct GoalOp {
    /// In the order in which operations that are freed together are queued.
    enum Kind : std::uint8_t { send, recv, calc };

    static constexpr Bytes size_limit = Bytes{1} << 59;
    static constexpr int most_cpus = 1 << 16;
    static constexpr int most_nics = 1 << 8;

    std::int64_t amount;  ///< Bytes or picoseconds.
    std::int64_t tag;     ///< The bits of an unsigned number, or `any`.
    std::int32_t peer;
    std::uint16_t cpu;
    std::uint8_t nic;
    Kind kind;
};

/// One rank's graph of operations. Ranks mostly differ only in their peers and their computation
/// times, so those are kept apart, and ranks that agree in the rest share it.
struct GoalBlock {
    /// An edge is the operation that it frees, plus this if it does so on starting.
    static constexpr std::uint32_t on_start = 1U << 31U;

    struct [[gnu::packed, gnu::aligned(4)]] Shared {
        std::int64_t amount;  ///< For a calc: the picoseconds that do not fit its value.
        std::int64_t tag;
        std::uint32_t edges_end;
        std::uint32_t line;  ///< From the block's first.
        std::uint16_t cpu;
        std::uint8_t nic;
        GoalOp::Kind kind;

        bool operator==(const Shared&) const = default;

        [[nodiscard]] GoalOp with(std::int32_t value) const {
            const std::int64_t time = kind == GoalOp::calc ? std::int64_t{1000} * value : 0;
            return {amount + time, tag, value, cpu, nic, kind};
        }

        /// Takes what does not fit a calc's value, and returns that value.
        std::int32_t hold_time(std::int64_t nanoseconds) {
            const auto value = static_cast<std::int32_t>(nanoseconds % (std::int64_t{1} << 31));
            amount = 1000 * (nanoseconds - value);
            return value;
        }
    };

    const std::int32_t* values = nullptr;  ///< Each operation's peer, or a calc's nanoseconds.
    const Shared* shared = nullptr;
    const std::uint32_t* edges = nullptr;
    std::uint32_t count = 0;
    std::uint32_t line = 0;  ///< 0 for a rank without a block of text.
    std::size_t first = 0;   ///< The number of operations in all earlier ranks.

    GoalOp operator[](std::uint32_t op) const { return shared[op].with(values[op]); }

    [[nodiscard]] std::span<const std::uint32_t> edges_from(std::uint32_t op) const {
        return {edges + (op == 0 ? 0 : shared[op - 1].edges_end), edges + shared[op].edges_end};
    }

    [[nodiscard]] std::span<const std::uint32_t> all_edges() const {
        return {edges, count == 0 ? 0 : shared[count - 1].edges_end};
    }

    /// Adds, for each operation, how many others it requires or irequires.
    void count_needs(std::span<std::uint32_t> needs) const;

    /// How many of those are left when all have run that can. Only a cycle leaves any.
    [[nodiscard]] std::vector<std::uint32_t> unmet_needs() const;
};

/// A schedule in the GOAL language. Runs leave it as it is, so any number of them share it.
struct Goal {
    static constexpr Rank most_ranks = Rank{1} << 26;

    std::string name;
    bool has_lines = true;
    std::vector<GoalBlock> blocks;
    std::vector<std::shared_ptr<void>> storage;  ///< What the blocks point into.
    std::size_t ops = 0;
    int cpus = 1;
    int nics = 1;
    std::vector<std::shared_ptr<const Goal>> parts;  ///< Of a series. Others have none.
    std::vector<std::uint32_t> part_starts;  ///< Rank after rank, each part's first operation.

    [[nodiscard]] Rank ranks() const { return std::ssize(blocks); }
    const GoalBlock& operator[](Rank rank) const { return blocks[static_cast<std::size_t>(rank)]; }

    /// Sets `ops` and each block's `first`, once all blocks are there.
    void number_operations();

    /// The context of that operation's message, which keeps the parts of a series apart.
    [[nodiscard]] std::int32_t part_of(Rank rank, std::uint32_t op) const {
        return parts.empty() ? 0 : find_part(rank, op);
    }

    /// Whether that is the calc between two parts.
    [[nodiscard]] bool is_joint(Rank rank, std::uint32_t op) const {
        return part_of(rank, op) != part_of(rank, op + 1);
    }

    [[nodiscard]] std::string place(Rank rank, std::uint32_t op) const;

  private:
    [[nodiscard]] std::span<const std::uint32_t> starts_of(Rank rank) const;
    [[nodiscard]] std::int32_t find_part(Rank rank, std::uint32_t op) const;
};

/// Fills the room with the next bytes of a file, and tells how many. Only the end leaves room over.
using ByteSource = std::function<std::size_t(std::span<char>)>;

/// Reads UTF-8 text in one pass, and refuses unknown labels and ranks and dependency cycles.
/// Messages say `name`. Several workers cut the text where a line starts a rank, so they fail where
/// that is within a comment, and miscount a mistake's line: after an error, read again with one.
Goal read_goal(const ByteSource& source, const std::string& name, int workers = 1);

/// Reads what LogGOPSim's txt2bin writes.
Goal read_binary_goal(const ByteSource& source, const std::string& name);

/// Writes text that reads as the same schedule.
void write_goal(const Goal& goal, std::ostream& out);

/// Writes scripts as GOAL, with computation rounded to nanoseconds.
void write_goal(const Scripts& scripts, std::ostream& out);

}  // namespace detour
