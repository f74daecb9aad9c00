"""ring.c with mpi4py."""

import sys
from array import array

from mpi4py import MPI

me, ranks = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
ring = MPI.COMM_WORLD.Create_cart([ranks], [True])
following, before = (me + 1) % ranks, (me - 1) % ranks
sent, taken = array("d", [0] * 100), array("d", [0] * 100)
for form in sys.argv[2:]:
    for step in range(int(sys.argv[1])):
        until = MPI.Wtime() + (1e-3 if me else 2e-4)
        while MPI.Wtime() < until:
            pass
        send = ring.Isend(sent, following, step)
        if form == "iprobe":
            while not ring.Iprobe(before, step):
                pass
            ring.Recv(taken, before, step)
        else:
            receive = ring.Irecv(taken, before, step)
            while not (receive.Wait() if form == "wait" else receive.Test()):
                pass
        send.Wait()
    ring.Allreduce(MPI.IN_PLACE, [sent, 3, MPI.DOUBLE])
MPI.Finalize()
