#include "noise-models/readers/tasks.hpp"

#include <algorithm>

namespace detour::traces {
namespace {

std::string listed(std::span<const std::pair<Wide, std::string>> ranking, std::size_t most) {
    std::string list;
    for (const auto& [time, name] : ranking.first(std::min(most, ranking.size())))
        list += (list.empty() ? "" : ", ") + excerpt(name);
    return list;
}

std::string percent(Wide part, Wide all) {
    return std::to_string(saturate(((200 * part) + all) / (2 * all))) + "%";
}

}  // namespace

TaskFilter::Process::Process(const std::string& given)
    : name(lower_case(given)), pid(whole(given)) {}

bool TaskFilter::Process::is(const Task& task) const {
    if (pid) return task.pid == *pid || task.group == pid;
    // The kernel keeps 15 characters of a name.
    return task.name == name || task.name == std::string_view(name).substr(0, 15);
}

TaskFilter::TaskFilter(const TraceOptions& options)
    : takes_all_(options.exclude && options.exclude->empty()) {
    if (!options.process.empty()) wanted_.emplace(options.process);
    if (options.exclude) {
        for (const std::string& process : *options.exclude) excluded_.emplace_back(process);
    }
    unseen_ = excluded_.size();
}

bool TaskFilter::excludes(const Task& task) {
    bool any = false;
    for (Process& process : excluded_) {
        if (!process.is(task)) continue;
        if (!process.seen) --unseen_;
        process.seen = any = true;
    }
    return any;
}

TaskFilter::Account* TaskFilter::takes(const Task& task) {
    const bool excluded = excludes(task);
    const bool is_wanted = !wanted_ || wanted_->is(task);
    if (wanted_ && is_wanted) wanted_->seen = true;
    auto account = accounts_.find(task.name);
    if (account == accounts_.end()) account = accounts_.emplace(task.name, 0).first;
    return is_wanted && !excluded ? &account->second : nullptr;
}

std::vector<std::pair<TaskFilter::Account, std::string>> TaskFilter::ranking() const {
    std::vector<std::pair<Account, std::string>> ranked;
    ranked.reserve(accounts_.size());
    for (const auto& [name, time] : accounts_) ranked.emplace_back(time, name);
    std::ranges::sort(ranked, [](const auto& a, const auto& b) {
        return a.first != b.first ? a.first > b.first : a.second < b.second;
    });
    return ranked;
}

void TaskFilter::require_found(const Lines& lines) const {
    const auto examples = [&] {
        return accounts_.empty() ? "." : ", such as " + listed(ranking(), 20) + ".";
    };
    if (wanted_ && !wanted_->seen) {
        lines.fail_file("no process " + excerpt(wanted_->name) +
                        " runs on this CPU. Choose another cpu, or a name or pid that does" +
                        examples());
    }
    for (const Process& process : excluded_) {
        if (process.seen) continue;
        lines.fail_file("it has no process " + excerpt(process.name) +
                        " to exclude. Give a name or pid that it has" + examples());
    }
}

void TaskFilter::require_noise(const Lines& lines, std::span<const Detour> detours,
                               int rivals) const {
    if (wanted_ || takes_all_) return;
    auto ranked = ranking();
    std::erase_if(ranked, [](const auto& entry) { return entry.first == 0; });
    if (ranked.empty()) return;
    const Wide span = detours.back().start + detours.back().duration;
    if (const auto& [time, name] = ranked.front(); 2 * time * (rivals + 1) > span) {
        lines.fail_file("the process " + excerpt(name) + " has the CPU for " + percent(time, span) +
                        " of the recording, so it is an application and no noise. " +
                        (excluded_.empty() ? "Leave it out with exclude=" + excerpt(name)
                                           : std::string("Add it to exclude")) +
                        ", or take it alone with process=" + excerpt(name) +
                        ". To count every process, give exclude=[].");
    }
    Wide taken = 0;
    for (const auto& [time, name] : ranked) taken += time;
    if (10 * taken > 9 * span) {
        lines.fail_file("processes have the CPU for " + percent(taken, span) +
                        " of the recording, so an application was running. The busiest are " +
                        listed(ranked, 5) +
                        ". Name the application's in exclude=[...]. To count every process, give "
                        "exclude=[].");
    }
}

}  // namespace detour::traces
