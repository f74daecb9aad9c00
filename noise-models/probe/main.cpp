// The native half of `detour noise measure` and `inject`: one process for each core, and one for
// the user's command. Python starts it as
//   detour-probe MODE PARENT CONTROL_FD MEMORY_FD CORES [COMMAND...]

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <sstream>
#include <string_view>
#include <system_error>

#include "noise-models/probe/keeper.hpp"

namespace detour::probe {

volatile std::sig_atomic_t stopped = 0;

namespace {

timespec wake_time;

// Clearing the time also ends a sleep that is about to begin.
void stop(int /*signal*/) {
    stopped = 1;
    wake_time.tv_sec = 0;
}

void handle_signals() {
    struct sigaction action{};
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // What nohup or a shell has made the parent ignore stays ignored, but for its own signal.
        sigaction(signal, nullptr, &action);
        if (action.sa_handler == SIG_IGN && signal != SIGTERM) continue;
        action.sa_handler = stop;
        sigaction(signal, &action, nullptr);
    }
}

/// Takes numbers between commas. With none, the process stays where it may be.
void pin(const std::string& cores) {
    if (cores.empty()) return;
    Cores set{};
    const std::size_t size = sizeof set;
    std::istringstream list(cores);
    for (std::string core; std::getline(list, core, ',');) {
        CPU_SET_S(std::stoul(core), size, set.data());
    }
    check(sched_setaffinity(0, size, set.data()) == 0, "pin itself to core " + cores);
}

Job open_job(int control, int memory) {
    struct stat file{};
    check(fstat(memory, &file) == 0, "find its memory");
    const auto size = static_cast<std::size_t>(file.st_size);
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    check(start != MAP_FAILED, "map its memory");
    close(memory);
    // A first write to each page now keeps page faults out of the timed loop.
    auto* bytes = static_cast<volatile char*>(start);
    for (std::size_t at = 0; at < size; at += 4096) bytes[at] = bytes[at];
    const std::span words(static_cast<std::int64_t*>(start), size / sizeof(std::int64_t));
    return {.control = control,
            .header = *static_cast<Header*>(start),
            .rows = words.subspan(sizeof(Header) / sizeof(std::int64_t))};
}

void run(int control, char** arguments) {
    const std::string_view mode = arguments[1];
    // A supervisor has to end its command first, so it gets a signal that it can handle.
    check(prctl(PR_SET_PDEATHSIG, mode == "run" ? SIGTERM : SIGKILL) == 0, "follow its parent");
    if (getppid() != std::stoi(arguments[2])) return;
    handle_signals();
    pin(arguments[5]);
    const Job job = open_job(control, std::stoi(arguments[4]));
    if (mode == "selfish") selfish(job);
    if (mode == "fwq") fixed_work(job);
    if (mode == "ftq") fixed_time(job);
    if (mode == "inject") inject(job);
    if (mode == "run") supervise(job, arguments + 6);
}

}  // namespace

void check(bool went_well, const std::string& action) {
    if (!went_well) throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

void sleep_until(Nanoseconds time) {
    wake_time = {.tv_sec = time / second, .tv_nsec = time % second};
    asm volatile("" ::: "memory");
    while (!stopped &&
           clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake_time, nullptr) == EINTR) {
    }
}

Nanoseconds Job::agree_on_start() const {
    Nanoseconds start = 0;
    if (send(control, "\n", 1, MSG_NOSIGNAL) == 1 && !stopped &&
        recv(control, &start, sizeof start, MSG_WAITALL) == sizeof start) {
        return start;
    }
    stopped = 1;
    // A start that never comes leaves nothing to record.
    return now() + (3600 * second);
}

}  // namespace detour::probe

int main(int count, char** arguments) {
    if (count < 6) {
        std::fputs("This is a part of detour. Use `detour noise measure` or `inject`.\n", stderr);
        return 2;
    }
    int control = STDERR_FILENO;
    try {
        control = std::stoi(arguments[3]);
        detour::probe::run(control, arguments);
    } catch (const std::exception& error) {
        dprintf(control, "%s\n", error.what());
        return 1;
    }
}
