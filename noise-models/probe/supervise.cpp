// Runs the user's command, and sees to it that none of its processes stays behind.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <vector>

#include "noise-models/probe/keeper.hpp"

namespace detour::probe {
namespace {

constexpr Nanoseconds grace = 2 * second;

/// Orphans of the command are among them, since this process is their reaper.
std::vector<pid_t> children() {
    std::vector<pid_t> found = ids_in("/proc");
    std::erase_if(found,
                  [](pid_t id) { return status_of(id).value_or(Status{}).parent != getpid(); });
    return found;
}

/// Asks each child once to end, and kills those that are still there after the grace.
void end_children() {
    const Nanoseconds deadline = now() + grace;
    std::set<pid_t> asked;
    for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
        if (ended > 0) continue;
        const bool overdue = now() > deadline;
        bool reached = false;
        for (const pid_t child : children()) {
            const int request = asked.insert(child).second ? SIGTERM : 0;
            reached = kill(child, overdue ? SIGKILL : request) == 0 || reached;
        }
        // A child that has become another user cannot be ended from here.
        if (overdue && !reached) return;
        usleep(5000);
    }
}

[[noreturn]] void become(char** command, pid_t supervisor, Header& header) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == supervisor) execvp(command[0], command);
    header.error = errno;
    _exit(127);
}

/// Returns when the child has ended, or this process is told to stop, or the time is up.
void await(pid_t child, Nanoseconds end, Header& header) {
    // Signals that are blocked cannot slip in between the check and the wait.
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction action{};
        sigaction(signal, nullptr, &action);
        if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::optional<Keeper> keeper;
    if (header.holds != 0) keeper.emplace(header);
    for (Nanoseconds left = 0; !stopped && (left = end - now()) > 0;) {
        int status = 0;
        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended != child) continue;
            header.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
            return;
        }
        if (keeper) left = std::min(left, keeper->round());
        const timespec wait{.tv_sec = left / second, .tv_nsec = left % second};
        const int signal = sigtimedwait(&signals, nullptr, &wait);
        if (signal > 0 && signal != SIGCHLD) return;
    }
}

}  // namespace

void supervise(const Job& job, char** command) {
    check(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "adopt the command's processes");
    check(fcntl(job.control, F_SETFD, FD_CLOEXEC) == 0, "keep its socket to itself");
    std::signal(SIGCHLD, SIG_DFL);
    const Nanoseconds start = job.agree_on_start();
    sleep_until(start);
    if (stopped) return;
    const pid_t self = getpid();
    const pid_t child = fork();
    check(child >= 0, "start a process");
    if (child == 0) become(command, self, job.header);
    await(child, start + job.header.duration, job.header);
    end_children();
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
        job.header.cpu_time += (time.tv_sec * second) + (time.tv_usec * 1000);
    }
}

}  // namespace detour::probe
