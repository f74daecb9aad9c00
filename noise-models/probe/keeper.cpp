#include "noise-models/probe/keeper.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

namespace detour::probe {
namespace {

constexpr Nanoseconds least_wait = 2'000'000;
/// The rounds take at most about a twentieth of a core.
constexpr int waits_per_round = 20;

int count(const Cores& cores) { return CPU_COUNT_S(sizeof cores, cores.data()); }

}  // namespace

std::optional<Status> status_of(pid_t id) {
    const std::string name = std::to_string(id);
    std::string line;
    std::getline(std::ifstream("/proc/" + name + "/task/" + name + "/stat"), line, '\0');
    // The state and the parent follow the program's name, which may hold anything.
    std::istringstream rest(line.substr(line.rfind(')') + 1));
    Status status;
    return rest >> status.state >> status.parent ? std::optional(status) : std::nullopt;
}

std::vector<pid_t> ids_in(const std::string& folder) {
    std::vector<pid_t> ids;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(folder, gone), end; !gone && entry != end;
         entry.increment(gone)) {
        const std::string name = entry->path().filename();
        if (name.find_first_not_of("0123456789") == std::string::npos)
            ids.push_back(std::stoi(name));
    }
    return ids;
}

Keeper::Keeper(Header& header) : header_(header) {
    check(sched_getaffinity(0, sizeof cores_, cores_.data()) == 0, "find its cores");
    Cores others;
    std::memset(others.data(), 0xff, sizeof others);
    CPU_XOR_S(sizeof others, others.data(), others.data(), cores_.data());
    // This fails where the machine or the job's cpuset has no further core to stray to.
    has_other_cores_ = sched_setaffinity(0, sizeof others, others.data()) == 0;
}

bool Keeper::is_descendant(pid_t process, std::unordered_map<pid_t, bool>& known) const {
    if (const auto found = known.find(process); found != known.end()) return found->second;
    if (const auto found = descends_.find(process); found != descends_.end())
        return known[process] = found->second;
    const auto status = status_of(process);
    if (!status) return false;
    if (status->parent == 0 || status->parent == getpid())
        return known[process] = status->parent != 0;
    const bool descends = is_descendant(status->parent, known);
    // If the parent has just ended, the next round sees who has adopted the process.
    if (known.contains(status->parent)) known[process] = descends;
    return descends;
}

bool Keeper::bring_back(pid_t thread) const {
    Cores allowed{};
    if (sched_getaffinity(thread, sizeof allowed, allowed.data()) != 0) return false;
    Cores within{};
    CPU_AND_S(sizeof within, within.data(), allowed.data(), cores_.data());
    if (count(within) == count(allowed)) return false;
    sched_setaffinity(thread, sizeof within, count(within) > 0 ? within.data() : cores_.data());
    return true;
}

Nanoseconds Keeper::round() {
    if (!has_other_cores_) return header_.duration;
    const Nanoseconds cpu_before = now(CLOCK_THREAD_CPUTIME_ID);
    const Nanoseconds passed = now() - std::exchange(last_round_, now());
    std::unordered_map<pid_t, bool> known;
    int running = 0;
    for (const pid_t process : ids_in("/proc")) {
        if (!is_descendant(process, known)) continue;
        for (const pid_t thread : ids_in("/proc/" + std::to_string(process) + "/task")) {
            const bool again = bring_back(thread) && !brought_back_.insert(thread).second;
            if (status_of(thread).value_or(Status{}).state != 'R') continue;
            ++running;
            if (again) header_.strayed += passed;
        }
    }
    descends_ = std::move(known);
    if (running > count(cores_)) header_.crowded += passed;
    return std::max(least_wait, waits_per_round * (now(CLOCK_THREAD_CPUTIME_ID) - cpu_before));
}

}  // namespace detour::probe
