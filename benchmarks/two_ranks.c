// Real MPI on two ranks of one node.
// `two_ranks WIDTH ROWS` prints a table of a ping-pong and of allreduces, for Fabric.fit. It then
// relaxes a strip of a grid, and prints the microseconds of an iteration and of its computation
// alone. Both are in one run, since a virtual machine's cores move between runs.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { largest = 1 << 20, batches = 21, bins = 300 };

static int rank;
static int size;
static float sent[largest];
static double received[bins];

static int width;
static int rows;
static double* grid;
static double* next;
static double histogram[bins];

static int by_value(const void* left, const void* right) {
    const double a = *(const double*)left;
    const double b = *(const double*)right;
    return (a > b) - (a < b);
}

// The microseconds of one call: the median over batches of the slower rank's time.
static double timed(void (*call)(void), int calls) {
    double times[batches];
    for (int batch = 0; batch < batches; ++batch) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int i = 0; i < calls; ++i) call();
        times[batch] = (MPI_Wtime() - start) / calls * 1e6;
    }
    MPI_Allreduce(MPI_IN_PLACE, times, batches, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    qsort(times, batches, sizeof *times, by_value);
    return times[batches / 2];
}

// Each rank sends back what it got, so the data is never in the receiver's cache already.
static void there_and_back(void) {
    if (rank == 0) MPI_Send(sent, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(sent, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(sent, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

// In place for the same reason.
static void allreduce(void) {
    MPI_Allreduce(MPI_IN_PLACE, sent, size / 4, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void print_table(void) {
    if (rank == 0) puts("operation,algorithm,nodes,ranks_per_node,bytes,time_us");
    for (size = 4; size <= largest; size *= 2) {
        const int calls = 4 + (1000000 / (size + 5000));
        const double trip = timed(there_and_back, calls) / 2;
        const double reduced = timed(allreduce, calls);
        if (rank == 0)
            printf("pingpong,,1,2,%d,%f\nallreduce,,1,2,%d,%f\n", size, trip, size, reduced);
    }
}

static void relax(void) {
    for (int i = width + 1; i < ((rows + 1) * width) - 1; ++i)
        next[i] = 0.25 * (grid[i - 1] + grid[i + 1] + grid[i - width] + grid[i + width]);
    for (int bin = 0; bin < bins; ++bin) histogram[bin] = next[width + (bin % width)];
    double* const old = grid;
    grid = next;
    next = old;
}

static void iterate(void) {
    relax();
    MPI_Request requests[4];
    const int other = 1 - rank;
    double* const last = grid + ((size_t)rows * width);
    MPI_Irecv(grid, width, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(last + width, width, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(last, width, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(grid + width, width, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(histogram, received, bins, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(histogram, received, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static void print_program(void) {
    const size_t cells = (size_t)width * (rows + 2);
    double* const both = malloc(2 * cells * sizeof *both);
    if (both == NULL) return;
    for (size_t i = 0; i < 2 * cells; ++i) both[i] = (double)(1 + (i % 7));
    grid = both;
    next = both + cells;
    const int calls = 4 + (1000000 / (width + 2000));
    const double whole = timed(iterate, calls);
    const double computing = timed(relax, calls);
    if (rank == 0) printf("%f %f\n", whole, computing);
    free(both);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
    width = atoi(argv[1]);
    rows = atoi(argv[2]);
    print_table();
    print_program();
    MPI_Finalize();
}
