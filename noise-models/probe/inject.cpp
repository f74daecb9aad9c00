// Takes the core at planned moments.

#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>

#include "noise-models/probe/probe.hpp"

namespace detour::probe {

/// A row is a detour's start and duration, and a place for how late it began.
void inject(const Job& job) {
    Header& header = job.header;
    // At normal priority the kernel would otherwise put off each wake-up by 50 microseconds.
    prctl(PR_SET_TIMERSLACK, 1);
    // The lowest real-time priority beats every ordinary process, and none of the kernel's own.
    const sched_param lowest{.sched_priority = sched_get_priority_min(SCHED_FIFO)};
    header.realtime = header.realtime != 0 && sched_setscheduler(0, SCHED_FIFO, &lowest) == 0;

    const Nanoseconds start = job.agree_on_start();
    const Nanoseconds end = start + header.duration;
    const Nanoseconds cpu_before = now(CLOCK_THREAD_CPUTIME_ID);
    Nanoseconds origin = start;
    for (std::size_t row = 0; !job.rows.empty();) {
        const Nanoseconds due = origin + job.rows[row];
        if (due >= end) break;
        if (now() < due) sleep_until(due);
        const Nanoseconds began = now();
        if (stopped || began >= end) break;
        // A late detour keeps its length, which matters more to an application than its end.
        const Nanoseconds over = std::min(began + job.rows[row + 1], end);
        while (!stopped && now() < over) {
        }
        job.rows[row + 2] = began - due;
        ++header.count;
        row += 3;
        if (row == job.rows.size()) {
            row = 0;
            origin += header.quantum;
        }
    }
    sleep_until(end);
    header.span = std::clamp<Nanoseconds>(now() - start, 0, header.duration);
    header.cpu_time = now(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

}  // namespace detour::probe
