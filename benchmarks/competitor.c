// Real work beside an application: competitor SECONDS [PERIOD DURATION]
// It spins, or uses DURATION of CPU time in every PERIOD. At the end it prints its share of a core,
// and the length of each slice that it ran for. Times are seconds.

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { most_slices = 1 << 16 };

// A shorter gap is an interrupt, and does not end a slice.
static const double gap = 200e-6;

static double slices[most_slices];

static double read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

static void sleep_until(double moment) {
    const time_t whole = (time_t)moment;
    const struct timespec time = {whole, (long)((moment - (double)whole) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void work_periodically(double start, double seconds, double period, double duration) {
    for (int piece = 0; piece * period < seconds; ++piece) {
        sleep_until(start + (piece * period));
        const double done = read_clock(CLOCK_THREAD_CPUTIME_ID) + duration;
        // Reading its CPU time makes the kernel check its budget, so it reads that seldom.
        for (double left = duration; left > 0; left = done - read_clock(CLOCK_THREAD_CPUTIME_ID)) {
            for (double last = read_clock(CLOCK_MONOTONIC); left > 0;) {
                const double now = read_clock(CLOCK_MONOTONIC);
                left -= now - last < gap ? now - last : 0;
                last = now;
            }
        }
    }
}

static int spin(double start, double seconds) {
    int count = 0;
    double began = start;
    for (double last = start; last - start < seconds && count < most_slices;) {
        const double now = read_clock(CLOCK_MONOTONIC);
        if (now - last > gap) {
            slices[count++] = last - began;
            began = now;
        }
        last = now;
    }
    return count;
}

int main(int argc, char** argv) {
    if (argc != 2 && argc != 4) return 2;
    const double start = read_clock(CLOCK_MONOTONIC);
    const double before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    int count = 0;
    if (argc == 4) {
        work_periodically(start, atof(argv[1]), atof(argv[2]), atof(argv[3]));
    } else {
        count = spin(start, atof(argv[1]));
    }
    const double used = read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    printf("%.9f\n", used / (read_clock(CLOCK_MONOTONIC) - start));
    for (int i = 1; i < count; ++i) printf("%.9f\n", slices[i]);
}
