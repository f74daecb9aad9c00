#pragma once

#include <unordered_map>

#include "noise-models/readers/text.hpp"

namespace detour::traces {

struct Task {
    std::string_view name;  ///< In lower case.
    std::int64_t pid = 0;
    std::optional<std::int64_t> group;
};

/// Tells the tasks that count as detours: all, or the one that was asked for, less those that were
/// excluded.
class TaskFilter {
  public:
    /// The time that all tasks of one name had the CPU.
    using Account = Wide;

    explicit TaskFilter(const TraceOptions& options);

    /// The account to add the task's time to, or null if the task makes no detour.
    Account* takes(const Task& task);

    bool excludes(const Task& task);

    /// Whether the user has named any process, to take or to leave out.
    [[nodiscard]] bool chooses() const { return wanted_ || !excluded_.empty(); }

    /// Whether a process to exclude has yet to appear. It may do so on any CPU.
    [[nodiscard]] bool seeks() const { return unseen_ > 0; }

    void require_found(const Lines& lines) const;

    /// Refuses to pass an application off as noise. `rivals` is how many threads that are always
    /// ready, such as a tracer's own, it had to share the CPU with.
    void require_noise(const Lines& lines, std::span<const Detour> detours, int rivals = 0) const;

  private:
    struct Process {
        explicit Process(const std::string& given);
        [[nodiscard]] bool is(const Task& task) const;

        std::string name;
        std::optional<std::int64_t> pid;
        bool seen = false;
    };

    struct Hash : std::hash<std::string_view> {
        using is_transparent = void;
    };

    /// The names that have taken the most time come first.
    [[nodiscard]] std::vector<std::pair<Account, std::string>> ranking() const;

    std::optional<Process> wanted_;
    std::vector<Process> excluded_;
    std::size_t unseen_ = 0;
    bool takes_all_;
    std::unordered_map<std::string, Account, Hash, std::equal_to<>> accounts_;
};

}  // namespace detour::traces
