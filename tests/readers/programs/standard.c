// The less usual calls, on two ranks. Barriers on the world divide the parts.
#include <mpi.h>
#include <pthread.h>

#define WORLD MPI_COMM_WORLD
static int me, other;
static char out[256], in[256], room[4096];
static MPI_Request r[4];

static void communicators(void) {
    int sides[] = {1, 2, 1}, periodic[] = {0, 1, 1};
    MPI_Comm grid, node, copy;
    MPI_Cart_create(WORLD, 3, sides, periodic, 0, &grid);
    MPI_Comm_free(&grid);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_idup(node, &copy, r);
    MPI_Wait(r, MPI_STATUS_IGNORE);
}

static void modes(void) {
    MPI_Buffer_attach(room, sizeof room);
    for (int tag = 0; tag < 4; ++tag) MPI_Irecv(in + tag, 1, MPI_CHAR, other, tag, WORLD, r + tag);
    MPI_Request send;
    MPI_Ssend(out, 1, MPI_CHAR, other, 0, WORLD);
    MPI_Bsend(out, 1, MPI_CHAR, other, 1, WORLD);
    MPI_Rsend(out, 1, MPI_CHAR, MPI_PROC_NULL, 2, WORLD);
    MPI_Send(out, 1, MPI_CHAR, other, 2, WORLD);
    MPI_Ssend_init(out, 1, MPI_CHAR, other, 3, WORLD, &send);
    MPI_Start(&send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&send);
    MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
}

static void probes(void) {
    int found;
    MPI_Message message;
    MPI_Isend(out, 5, MPI_CHAR, other, 1, WORLD, r);
    MPI_Isend(out, 6, MPI_CHAR, other, 2, WORLD, r + 1);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 50; ++i) MPI_Iprobe(other, 1, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Mprobe(other, 2, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 99, MPI_CHAR, &message, r + 2);
    MPI_Irecv(in + 99, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, r + 3);
    MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
}

static void neighbours(void) {
    int sides[] = {2, 1}, periodic[] = {1, 0}, index[] = {1, 2}, edges[] = {1, 0}, weight = 1;
    int sent[] = {1 + me}, taken[] = {1 + other}, at[] = {0};
    MPI_Comm grid, graph, one_way;
    MPI_Cart_create(WORLD, 2, sides, periodic, 0, &grid);
    MPI_Graph_create(WORLD, 2, index, edges, 0, &graph);
    MPI_Dist_graph_create_adjacent(WORLD, me, &other, &weight, other, &other, &weight,
                                   MPI_INFO_NULL, 0, &one_way);
    MPI_Neighbor_alltoall(out, 3, MPI_CHAR, in, 3, MPI_CHAR, grid);
    MPI_Ineighbor_alltoallv(out, sent, at, MPI_INT, in, taken, at, MPI_INT, graph, r);
    MPI_Wait(r, MPI_STATUS_IGNORE);
    MPI_Neighbor_allgather(out, 7, MPI_CHAR, in, 7, MPI_CHAR, one_way);
}

static void* listen(void* unused) {
    MPI_Recv(in, 1, MPI_CHAR, other, 9, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void threads(void) {
    pthread_t listener;
    pthread_create(&listener, NULL, listen, NULL);
    MPI_Bcast(out, 1, MPI_CHAR, 0, WORLD);
    MPI_Send(out, 1, MPI_CHAR, other, 9, WORLD);
    pthread_join(listener, NULL);
}

#if MPI_VERSION >= 4
static void large_counts(void) {
    MPI_Count counts[] = {2, 2};
    MPI_Aint at[] = {0, 2};
    MPI_Isendrecv_c(out, 3, MPI_INT, other, 4, in, 3, MPI_INT, other, 4, WORLD, r);
    MPI_Wait(r, MPI_STATUS_IGNORE);
    MPI_Alltoallv_c(out, counts, at, MPI_INT, in, counts, at, MPI_INT, WORLD);
}

static void persistent_collectives(void) {
    MPI_Allreduce_init(out, in, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, r + me);
    MPI_Bcast_init(in + 64, 5, MPI_CHAR, 1, WORLD, MPI_INFO_NULL, r + other);
    for (int i = 0; i < 2; ++i) MPI_Startall(2, r), MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    MPI_Request_free(r), MPI_Request_free(r + 1);
}

static void partitions(void) {
    int arrived = 0;
    MPI_Psend_init(out, 4, 2, MPI_INT, other, 5, WORLD, MPI_INFO_NULL, r);
    MPI_Precv_init(in, 4, 2, MPI_INT, other, 5, WORLD, MPI_INFO_NULL, r + 1);
    MPI_Startall(2, r);
    MPI_Pready(0, r[0]);
    MPI_Bcast(out + 64, 1, MPI_CHAR, 0, WORLD);
    MPI_Pready_range(1, 3, r[0]);
    while (!arrived) MPI_Parrived(r[1], 0, &arrived);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    MPI_Request_free(r), MPI_Request_free(r + 1);
}

static void session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Bcast(out, 9, MPI_CHAR, 0, comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}
#endif

int main(int argc, char** argv) {
    void (*parts[])(void) = {
        communicators, modes,
        probes,        neighbours,
        threads,
#if MPI_VERSION >= 4
        large_counts,  persistent_collectives,
        partitions,    session,
#endif
    };
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &me);
    other = 1 - me;
    for (unsigned i = 0; i < sizeof parts / sizeof *parts; ++i) parts[i](), MPI_Barrier(WORLD);
    return MPI_Finalize();
}
