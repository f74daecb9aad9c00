// ring STEPS FORM...: in each step a rank works, sends to the next, and waits for the one before
// in the given form. Rank 0 works for 0.2 ms and the others for 1 ms. ring.F90 and ring.py agree.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
    int me, ranks, periodic = 1;
    double out[100] = {0}, in[100];
    MPI_Comm ring;
    MPI_Request send, receive;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &ring);
    int next = (me + 1) % ranks, before = (me + ranks - 1) % ranks;
    for (int form = 2; form < argc; ++form) {
        for (int step = 0; step < atoi(argv[1]); ++step) {
            double until = MPI_Wtime() + (me ? 1e-3 : 2e-4);
            while (MPI_Wtime() < until) continue;
            int done = 0;
            MPI_Isend(out, 100, MPI_DOUBLE, next, step, ring, &send);
            if (!strcmp(argv[form], "iprobe")) {
                while (!done) MPI_Iprobe(before, step, ring, &done, MPI_STATUS_IGNORE);
                MPI_Recv(in, 100, MPI_DOUBLE, before, step, ring, MPI_STATUS_IGNORE);
            } else {
                MPI_Irecv(in, 100, MPI_DOUBLE, before, step, ring, &receive);
                if (!strcmp(argv[form], "wait")) done = !MPI_Wait(&receive, MPI_STATUS_IGNORE);
                while (!done) MPI_Test(&receive, &done, MPI_STATUS_IGNORE);
            }
            MPI_Wait(&send, MPI_STATUS_IGNORE);
        }
        MPI_Allreduce(MPI_IN_PLACE, out, 3, MPI_DOUBLE, MPI_SUM, ring);
    }
    return MPI_Finalize();
}
