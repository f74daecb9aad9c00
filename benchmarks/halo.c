// A periodic halo exchange: halo DIMENSIONS STEPS MILLISECONDS CARTESIAN. It sleeps in the place of
// computing, so that many ranks can be traced on few cores.
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

enum { kBytes = 4096, kMostAxes = 3 };

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const int axes = atoi(argv[1]), steps = atoi(argv[2]);
    const struct timespec work = {0, atol(argv[3]) * 1000000};
    int rank, ranks, sides[kMostAxes] = {0}, periodic[kMostAxes] = {1, 1, 1};
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_size(comm, &ranks);
    MPI_Dims_create(ranks, axes, sides);
    if (atoi(argv[4])) MPI_Cart_create(MPI_COMM_WORLD, axes, sides, periodic, 0, &comm);
    MPI_Comm_rank(comm, &rank);

    int peers[2 * kMostAxes];
    for (int axis = axes - 1, stride = 1; axis >= 0; stride *= sides[axis--]) {
        const int side = sides[axis], place = rank / stride % side;
        peers[2 * axis] = rank + ((place + side - 1) % side - place) * stride;
        peers[2 * axis + 1] = rank + ((place + 1) % side - place) * stride;
    }
    static char out[kBytes], in[2 * kMostAxes][kBytes];
    MPI_Request requests[4 * kMostAxes];
    for (int step = 0; step < steps; ++step) {
        nanosleep(&work, NULL);
        for (int way = 0; way < 2 * axes; ++way)
            MPI_Irecv(in[way], kBytes, MPI_BYTE, peers[way ^ 1], 0, comm, &requests[way]);
        for (int way = 0; way < 2 * axes; ++way)
            MPI_Isend(out, kBytes, MPI_BYTE, peers[way], 0, comm, &requests[2 * axes + way]);
        MPI_Waitall(4 * axes, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
