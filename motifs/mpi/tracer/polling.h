// Tells polling from computing. A thread waits while it is in a poll that finds nothing, and in
// each pause after one that is too short to hold any work, or in which it does not run.
#pragma once
#include "recorder.h"
// After recorder.h, which asks for Linux's extensions.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// In nanoseconds.
enum {
    kCompiledTurn = 200,      // the most that a turn of an empty loop takes
    kInterpretedTurn = 3000,  // the same in Python
    kWorthAsking = 20000,     // a shorter pause is not worth two system calls
    kSwitch = 200000,         // the CPU time that losing the core and getting it back may take
    kBackOff = 2000000,       // a longer sleep is I/O or other work
};

typedef struct {
    int64_t at, cpu, sleeps;
} Usage;

static int64_t empty_turn;
PER_THREAD int64_t polled_until;  // 0 unless the thread's last call was a poll that found nothing
PER_THREAD int64_t waited;        // since the thread's last line
PER_THREAD Usage usage;           // from at most kWorthAsking before polled_until

static void time_an_empty_turn(void) {
    int64_t clock = INT64_MAX;
    for (int i = 0; i < 16; ++i) {
        int64_t start = now(), taken = now() - start;
        if (taken < clock) clock = taken;
    }
    empty_turn =
        2 * clock + (dlsym(RTLD_DEFAULT, "Py_IsInitialized") ? kInterpretedTurn : kCompiledTurn);
}

static void note_usage(int64_t at) {
    struct timespec cpu;
    struct rusage counts;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    getrusage(RUSAGE_THREAD, &counts);
    usage = (Usage){at, cpu.tv_sec * INT64_C(1000000000) + cpu.tv_nsec, counts.ru_nvcsw};
}

// How much of the pause after a poll was no work.
static int64_t idle_until(int64_t end) {
    int64_t pause = end - polled_until;
    if (pause <= empty_turn) return pause;
    if (pause <= kWorthAsking) return 0;
    Usage before = usage;
    note_usage(end);
    int64_t ran = usage.cpu - before.cpu - (polled_until - before.at), absent = pause - ran;
    int slept = usage.sleeps != before.sleeps;
    if (ran >= kSwitch || (slept && pause > kBackOff)) return 0;
    return absent > ran ? pause : slept && absent > 0 ? absent : 0;
}

// The start of a call, which ends the pause after a poll.
static int64_t begin_timing(void) {
    int64_t start = now();
    if (polled_until) waited += idle_until(start);
    polled_until = 0;
    return start;
}

static void found_nothing(int64_t start) {
    int64_t end = now();
    if (end - usage.at > kWorthAsking || !usage.at) note_usage(end), end = now();
    waited += end - start;
    polled_until = end;
}

// To give way between two polls is no work, though it takes longer than an empty turn.
int sched_yield(void) {
    if (inside || !polled_until) return (int)syscall(SYS_sched_yield);
    int64_t start = begin_timing();
    int result = (int)syscall(SYS_sched_yield);
    found_nothing(start);
    return result;
}

// Some polls leave what they find in place, and find it again on every turn until another kind
// of call changes something. Only the first time is news.
enum { kMostFindings = 128 };
static int64_t changes;
PER_THREAD struct {
    int64_t changes, keys[kMostFindings][2];
    int count, only_looked;
} findings;

static int is_news(int64_t what, int64_t where) {
    int64_t present = __atomic_load_n(&changes, __ATOMIC_RELAXED);
    if (findings.changes != present) findings.changes = present, findings.count = 0;
    for (int i = 0; i < findings.count; ++i)
        if (findings.keys[i][0] == what && findings.keys[i][1] == where) return 0;
    if (findings.count < kMostFindings)
        findings.keys[findings.count][0] = what, findings.keys[findings.count++][1] = where;
    return findings.only_looked = 1;
}

static int is_new_message(MPI_Comm comm, const MPI_Status* status) {
    return is_news((int64_t)(intptr_t)comm,
                   status->MPI_SOURCE * (INT64_C(1) << 32) + status->MPI_TAG);
}

static int is_new_request(MPI_Request request) {
    return request != MPI_REQUEST_NULL && is_news((int64_t)(intptr_t)request, -1);
}

// A test also succeeds on a null request, and on a persistent one that is at rest.
static int ended_any(int count, const MPI_Request* before, const MPI_Request* after) {
    int ended = 0;
    for (int i = 0; i < count; ++i) ended |= before[i] != after[i] || is_new_request(after[i]);
    return ended;
}

// Writes how long the thread polled before the call whose line is open.
static void end_polling(void) {
    if (waited) text(" p"), number(waited);
    if (!findings.only_looked) __atomic_store_n(&changes, changes + 1, __ATOMIC_RELAXED);
    waited = findings.only_looked = 0;
}
