// What is recorded of each MPI call, through the profiling interface. `detour trace` builds this
// file with the user's MPI and preloads it. docs/reference/mpi-traces.md defines the output.
#include "wrap.h"

// clang-format off
#define KEEP(status) MPI_Status own = {0}; if (status == MPI_STATUS_IGNORE) status = &own

#define POST(name, action, Buffer)                                    \
    WRAP(name, f, , 1, message(action, id, d, e, bytes(b, c), handle(*g)), \
         Buffer, int, Type, int, int, Comm, Request)
#define SENDS(blocking, immediate)                                           \
    WRAP(blocking, f, , 1, message(" s", id, d, e, bytes(b, c), kBlocking),  \
         In, int, Type, int, int, Comm)                                      \
    POST(immediate, " s", In) POST(blocking##_init, " S", In)
SENDS(Send, Isend) SENDS(Ssend, Issend) SENDS(Bsend, Ibsend) SENDS(Rsend, Irsend)
POST(Irecv, " r", Out) POST(Recv_init, " R", Out)
WRAP(Recv, f, KEEP(g), 1, arrival(id, g), Out, int, Type, int, int, Comm, Status)
WRAP(Sendrecv, k, KEEP(l), 1, (arrival(id, l), message(" s", id, d, e, bytes(b, c), kBlocking)),
     In, int, Type, int, int, Out, int, Type, int, int, Comm, Status)
WRAP(Sendrecv_replace, h, KEEP(i), 1,
     (arrival(id, i), message(" s", id, d, e, bytes(b, c), kBlocking)),
     Out, int, Type, int, int, int, int, Comm, Status)
// A matching probe takes the message out of the queue, so it stands for the receive.
WRAP(Mprobe, c, KEEP(e), 1, arrival(id, e), int, int, Comm, MPI_Message*, Status)
WRAP(Improbe, c, KEEP(f), *d, arrival(id, f), int, int, Comm, int*, MPI_Message*, Status)

// Completion overwrites a request's handle, so the handles are copied first.
#define SAVE(count, requests)                              \
    MPI_Request saved[count > 0 ? count : 1];              \
    for (int n = 0; n < count; ++n) saved[n] = requests[n]
#define KEEP_ALL(count, statuses)                          \
    MPI_Status own[count > 0 ? count : 1];                 \
    if (statuses == MPI_STATUSES_IGNORE) statuses = memset(own, 0, sizeof own)
#define EACH(count, action) for (int n = 0; n < count; ++n) action
#define ON_REQUESTS(name, ...) WRAP(name, MPI_COMM_WORLD, __VA_ARGS__)
ON_REQUESTS(Start, , 1, (text(" g"), number(handle(*a))), Request)
ON_REQUESTS(Startall, , 1, EACH(a, (text(" g"), number(handle(b[n])))), int, Request)
ON_REQUESTS(Request_free, SAVE(1, a), 1, (text(" f"), number(handle(*saved))), Request)
ON_REQUESTS(Wait, SAVE(1, a); KEEP(b), 1, completion(*saved, b), Request, Status)
ON_REQUESTS(Test, SAVE(1, a); KEEP(c), *b, completion(*saved, c), Request, int*, Status)
ON_REQUESTS(Waitany, SAVE(a, b); KEEP(d), *c != MPI_UNDEFINED, completion(saved[*c], d),
            int, Request, int*, Status)
ON_REQUESTS(Testany, SAVE(a, b); KEEP(e), *d && *c != MPI_UNDEFINED, completion(saved[*c], e),
            int, Request, int*, int*, Status)
ON_REQUESTS(Waitall, SAVE(a, b); KEEP_ALL(a, c), 1, EACH(a, completion(saved[n], c + n)),
            int, Request, Status)
ON_REQUESTS(Testall, SAVE(a, b); KEEP_ALL(a, d), *c, EACH(a, completion(saved[n], d + n)),
            int, Request, int*, Status)
#define SOME(name)                                                                             \
    ON_REQUESTS(name, SAVE(a, b); KEEP_ALL(a, e), *c > 0,                                      \
                EACH(*c, completion(saved[d[n]], e + n)), int, Request, int*, int*, Status)
SOME(Waitsome) SOME(Testsome)

// `size` is this rank's own part, from the arguments that count even with MPI_IN_PLACE.
#define PART(root, size, request) \
    (text(" c"), number(id), number(root), number(size), number(request))
#define COLLECTIVE(blocking, immediate, comm, request, root, size, ...)  \
    WRAP(blocking, comm, , 1, PART(root, size, kBlocking), __VA_ARGS__)  \
    WRAP(immediate, comm, , 1, PART(root, size, handle(*request)), __VA_ARGS__, Request)
#define REDUCTION(blocking, immediate) \
    COLLECTIVE(blocking, immediate, f, g, 0, bytes(c, d), In, Out, int, Type, MPI_Op, Comm)
#define BOTH_SIDES In, int, Type, Out, int, Type
#define GATHERED In, int, Type, Out, Ints, Ints, Type
#define EXCHANGED In, Ints, Ints, Type, Out, Ints, Ints, Type
COLLECTIVE(Barrier, Ibarrier, a, b, 0, 0, Comm)
COLLECTIVE(Bcast, Ibcast, e, f, d, bytes(b, c), Out, int, Type, int, Comm)
COLLECTIVE(Reduce, Ireduce, g, h, f, bytes(c, d), In, Out, int, Type, MPI_Op, int, Comm)
REDUCTION(Allreduce, Iallreduce) REDUCTION(Scan, Iscan) REDUCTION(Exscan, Iexscan)
REDUCTION(Reduce_scatter_block, Ireduce_scatter_block)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, f, g, 0, mean(c, &d, 0, f),
           In, Out, Ints, Type, MPI_Op, Comm)
COLLECTIVE(Gather, Igather, h, i, g, place(h) == g ? bytes(e, f) : bytes(b, c),
           BOTH_SIDES, int, Comm)
COLLECTIVE(Scatter, Iscatter, h, i, g, place(h) == g ? bytes(b, c) : bytes(e, f),
           BOTH_SIDES, int, Comm)
COLLECTIVE(Gatherv, Igatherv, i, j, h, place(i) == h ? bytes(e[h], g) : bytes(b, c),
           GATHERED, int, Comm)
COLLECTIVE(Scatterv, Iscatterv, i, j, h, place(i) == h ? bytes(b[h], d) : bytes(f, g),
           In, Ints, Ints, Type, Out, int, Type, int, Comm)
COLLECTIVE(Allgather, Iallgather, g, h, 0, bytes(e, f), BOTH_SIDES, Comm)
COLLECTIVE(Alltoall, Ialltoall, g, h, 0, bytes(e, f), BOTH_SIDES, Comm)
COLLECTIVE(Allgatherv, Iallgatherv, h, i, 0, mean(e, &g, 0, h), GATHERED, Comm)
COLLECTIVE(Alltoallv, Ialltoallv, i, j, 0, mean(f, &h, 0, i), EXCHANGED, Comm)
COLLECTIVE(Alltoallw, Ialltoallw, i, j, 0, mean(f, h, 1, i),
           In, Ints, Ints, const Type*, Out, Ints, Ints, const Type*, Comm)

// Numbering a communicator as it is created keeps the order the same on all its members.
#define CREATES(name, created, ...) WRAP(name, *created, , 1, text(" u"), __VA_ARGS__, Comm*)
CREATES(Comm_dup, b, Comm)
CREATES(Comm_dup_with_info, c, Comm, MPI_Info)
CREATES(Comm_split, d, Comm, int, int)
WRAP(Comm_split_type, *e, , 1, (text(" u"), b == MPI_COMM_TYPE_SHARED ? text("\nnode"), number(id) : (void)0),
     Comm, int, int, MPI_Info, Comm*)
CREATES(Comm_create, c, Comm, MPI_Group)
CREATES(Comm_create_group, d, Comm, MPI_Group, int)
WRAP(Cart_create, *f, , 1, {
         text(" u\ncartesian"); number(id);
         EACH(b, (number(c[n]), number(d[n] != 0)));
     }, Comm, int, Ints, Ints, int, Comm*)
CREATES(Cart_sub, c, Comm, Ints)
CREATES(Graph_create, f, Comm, int, Ints, Ints, int)
CREATES(Dist_graph_create, i, Comm, int, Ints, Ints, Ints, Ints, MPI_Info, int)
CREATES(Dist_graph_create_adjacent, j, Comm, int, Ints, Ints, int, Ints, Ints, MPI_Info, int)
CREATES(Intercomm_create, f, Comm, int, Comm, int, int)
CREATES(Intercomm_merge, c, Comm, int)

#define COUNT(sort, name, ...)                       \
    int MPI_##name(PARAMETERS(__VA_ARGS__)) {        \
        TALLY(sort);                                 \
        return PMPI_##name(ARGUMENTS(__VA_ARGS__));  \
    }
#define LOCAL(...) COUNT("local", __VA_ARGS__)
#define OTHER(...) COUNT("unmodelled", __VA_ARGS__)
LOCAL(Comm_rank, Comm, int*) LOCAL(Comm_size, Comm, int*) LOCAL(Comm_free, Comm*)
LOCAL(Cancel, Request) LOCAL(Iprobe, int, int, Comm, int*, Status)
LOCAL(Mrecv, Out, int, Type, MPI_Message*, Status)
LOCAL(Imrecv, Out, int, Type, MPI_Message*, Request)
OTHER(Probe, int, int, Comm, Status) OTHER(Comm_idup, Comm, Comm*, Request)
OTHER(Comm_spawn, const char*, char**, int, MPI_Info, int, Comm, Comm*, int*)

#define NEIGHBOURS(name, ...) \
    OTHER(Neighbor_##name, __VA_ARGS__, Comm) OTHER(Ineighbor_##name, __VA_ARGS__, Comm, Request)
NEIGHBOURS(allgather, BOTH_SIDES) NEIGHBOURS(allgatherv, GATHERED)
NEIGHBOURS(alltoall, BOTH_SIDES) NEIGHBOURS(alltoallv, EXCHANGED)
NEIGHBOURS(alltoallw, In, Ints, const MPI_Aint*, const Type*, Out, Ints, const MPI_Aint*,
           const Type*)

#define TARGET int, MPI_Aint, int, Type
#define ONE_SIDED(name, immediate, ...) \
    OTHER(name, __VA_ARGS__, MPI_Win) OTHER(immediate, __VA_ARGS__, MPI_Win, Request)
ONE_SIDED(Put, Rput, In, int, Type, TARGET) ONE_SIDED(Get, Rget, Out, int, Type, TARGET)
ONE_SIDED(Accumulate, Raccumulate, In, int, Type, TARGET, MPI_Op)
ONE_SIDED(Get_accumulate, Rget_accumulate, BOTH_SIDES, TARGET, MPI_Op)
OTHER(Fetch_and_op, In, Out, Type, int, MPI_Aint, MPI_Op, MPI_Win)
OTHER(Compare_and_swap, In, In, Out, Type, int, MPI_Aint, MPI_Win)
OTHER(Win_create, Out, MPI_Aint, int, MPI_Info, Comm, MPI_Win*)
OTHER(Win_create_dynamic, MPI_Info, Comm, MPI_Win*)
OTHER(Win_allocate, MPI_Aint, int, MPI_Info, Comm, Out, MPI_Win*)
OTHER(Win_allocate_shared, MPI_Aint, int, MPI_Info, Comm, Out, MPI_Win*)
OTHER(Win_free, MPI_Win*) OTHER(Win_fence, int, MPI_Win)
OTHER(Win_lock, int, int, int, MPI_Win) OTHER(Win_unlock, int, MPI_Win)
OTHER(Win_lock_all, int, MPI_Win) OTHER(Win_unlock_all, MPI_Win)
OTHER(Win_flush, int, MPI_Win) OTHER(Win_flush_all, MPI_Win)
OTHER(Win_flush_local, int, MPI_Win) OTHER(Win_flush_local_all, MPI_Win)
OTHER(Win_post, MPI_Group, int, MPI_Win) OTHER(Win_start, MPI_Group, int, MPI_Win)
OTHER(Win_complete, MPI_Win) OTHER(Win_wait, MPI_Win)

#define TRANSFER(name, ...)                                  \
    OTHER(File_##name, MPI_File, __VA_ARGS__, int, Type, Status) \
    OTHER(File_i##name, MPI_File, __VA_ARGS__, int, Type, Request)
#define TRANSFERS(verb, Buffer)                                                          \
    TRANSFER(verb, Buffer) TRANSFER(verb##_all, Buffer) TRANSFER(verb##_shared, Buffer)  \
    TRANSFER(verb##_at, MPI_Offset, Buffer) TRANSFER(verb##_at_all, MPI_Offset, Buffer)  \
    OTHER(File_##verb##_ordered, MPI_File, Buffer, int, Type, Status)                    \
    OTHER(File_##verb##_all_begin, MPI_File, Buffer, int, Type)                          \
    OTHER(File_##verb##_ordered_begin, MPI_File, Buffer, int, Type)                      \
    OTHER(File_##verb##_at_all_begin, MPI_File, MPI_Offset, Buffer, int, Type)
TRANSFERS(read, Out) TRANSFERS(write, In)
OTHER(File_open, Comm, const char*, int, MPI_Info, MPI_File*) OTHER(File_close, MPI_File*)
OTHER(File_sync, MPI_File) OTHER(File_set_size, MPI_File, MPI_Offset)
OTHER(File_set_view, MPI_File, MPI_Offset, Type, Type, const char*, MPI_Info)
    // clang-format on
