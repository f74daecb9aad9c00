// A bulk-synchronous loop: closed_loop STEPS SECONDS CORE_OF_RANK_0 CORE_OF_RANK_1
// Prints the mean and the median time of an iteration, in seconds.

#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { most_iterations = 1 << 16, warm_up = 20 };

static double times[most_iterations];

// A chain of multiplications in a register, so that a detour leaves no cache to refill.
static void compute(long steps) {
    unsigned long value = 3;
    for (long step = 0; step < steps; ++step) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static int by_value(const void* left, const void* right) {
    const double a = *(const double*)left;
    const double b = *(const double*)right;
    return (a > b) - (a < b);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc <= 3 + rank) MPI_Abort(MPI_COMM_WORLD, 2);
    const long steps = atol(argv[1]);
    const double seconds = atof(argv[2]);
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(atoi(argv[3 + rank]), &core);
    if (sched_setaffinity(0, sizeof core, &core) != 0) MPI_Abort(MPI_COMM_WORLD, 3);

    for (int i = 0; i < warm_up; ++i) compute(steps);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    double last = start;
    int count = 0;
    for (int over = 0; !over && count < most_iterations; ++count) {
        compute(steps);
        over = last - start > seconds;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        const double now = MPI_Wtime();
        times[count] = now - last;
        last = now;
    }
    qsort(times, count, sizeof *times, by_value);
    if (rank == 0) printf("%.9f %.9f\n", (last - start) / count, times[count / 2]);
    MPI_Finalize();
}
