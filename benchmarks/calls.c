// Prints the nanoseconds of a message to oneself, by call, and of a poll that finds nothing.
#include <mpi.h>
#include <stdio.h>

enum { kTurns = 200000 };

int main(int argc, char** argv) {
    int sent = 0, taken, found;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    double start = MPI_Wtime();
    for (int turn = 0; turn < kTurns; ++turn) {
        MPI_Irecv(&taken, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    double middle = MPI_Wtime();
    for (int turn = 0; turn < 3 * kTurns; ++turn)
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    double each = 1e9 / (3 * kTurns);
    printf("%f %f\n", (middle - start) * each, (MPI_Wtime() - middle) * each);
    return MPI_Finalize();
}
