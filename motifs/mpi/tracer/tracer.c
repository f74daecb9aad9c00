// What is recorded of each MPI call. `detour trace` builds this file with the user's MPI and
// preloads it. docs/reference/recording.md defines the output.
#include "lifetime.h"

// Open MPI 5 has most of MPI 4, but not its large counts.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4 1
#endif

// clang-format off
#define N int
#define Unit int
#define Counts Ints
#define Offsets Ints
#include "transfers.h"
COLLECTIVE(Barrier, Ibarrier, 0, 0, Comm)

WRAP(Probe, c, KEEP(d), 1, arrival(" b", id, d), int, int, Comm, Status)
WRAP(Iprobe, c, KEEP(e), *d && is_new_message(c, e), arrival(" b", id, e),
     int, int, Comm, int*, Status)
// A matching probe takes the message out of the queue, so it stands for the receive.
WRAP(Mprobe, c, KEEP(e), 1, arrival(" r", id, e), int, int, Comm, MPI_Message*, Status)
WRAP(Improbe, c, KEEP(f), *d, arrival(" r", id, f), int, int, Comm, int*, MPI_Message*, Status)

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
ON_REQUESTS(Test, SAVE(1, a); KEEP(c), *b && ended_any(1, saved, a), completion(*saved, c),
            Request, int*, Status)
ON_REQUESTS(Waitany, SAVE(a, b); KEEP(d), *c != MPI_UNDEFINED, completion(saved[*c], d),
            int, Request, int*, Status)
ON_REQUESTS(Testany, SAVE(a, b); KEEP(e), *d && *c != MPI_UNDEFINED, completion(saved[*c], e),
            int, Request, int*, int*, Status)
ON_REQUESTS(Waitall, SAVE(a, b); KEEP_ALL(a, c), 1, EACH(a, completion(saved[n], c + n)),
            int, Request, Status)
ON_REQUESTS(Testall, SAVE(a, b); KEEP_ALL(a, d), *c && ended_any(a, saved, b),
            EACH(a, completion(saved[n], d + n)), int, Request, int*, Status)
#define SOME(name)                                                                             \
    ON_REQUESTS(name, SAVE(a, b); KEEP_ALL(a, e), *c > 0,                                      \
                EACH(*c, completion(saved[d[n]], e + n)), int, Request, int*, int*, Status)
SOME(Waitsome) SOME(Testsome)
ON_REQUESTS(Request_get_status, KEEP(c), *b && !was_cancelled(c) && is_new_request(a),
            outcome(" k", a, c), MPI_Request, int*, Status)
COUNT("local", Cancel, has_cancelled = 1, Request)

// Numbering a communicator as it is created keeps the order the same on all its members.
#define CREATES(name, created, ...) WRAP(name, created, , 1, text(" u"), __VA_ARGS__, Comm*)
#define DUPLICATES(name, created, ...) \
    WRAP(name, created, inside = kDuplicating, 1, text(" u"), __VA_ARGS__, Comm*)
#define BEGINS_TO_DUPLICATE(name, ...) \
    COUNT("unmodelled", name, ENTER; inside = kDuplicating, __VA_ARGS__, Comm*, Request)
DUPLICATES(Comm_dup, *b, Comm) DUPLICATES(Comm_dup_with_info, *c, Comm, MPI_Info)
BEGINS_TO_DUPLICATE(Comm_idup, Comm)
CREATES(Comm_split, *d, Comm, int, int)
CREATES(Comm_split_type, b == MPI_COMM_TYPE_SHARED ? of_node(*e) : *e, Comm, int, int, MPI_Info)
CREATES(Comm_create, *c, Comm, MPI_Group)
CREATES(Comm_create_group, *d, Comm, MPI_Group, int)
CREATES(Cart_create, cartesian(*f, b, c, d), Comm, int, Ints, Ints, int)
CREATES(Cart_sub, *c, Comm, Ints)
CREATES(Graph_create, *f, Comm, int, Ints, Ints, int)
CREATES(Dist_graph_create, *i, Comm, int, Ints, Ints, Ints, Ints, MPI_Info, int)
CREATES(Dist_graph_create_adjacent, *j, Comm, int, Ints, Ints, int, Ints, Ints, MPI_Info, int)
CREATES(Intercomm_create, *f, Comm, int, Comm, int, int)
CREATES(Intercomm_merge, *c, Comm, int)

#if HAS_MPI_4
CREATES(Comm_create_from_group, *e, MPI_Group, const char*, MPI_Info, MPI_Errhandler)
CREATES(Intercomm_create_from_groups, *h, MPI_Group, int, MPI_Group, int, const char*, MPI_Info,
        MPI_Errhandler)
BEGINS_TO_DUPLICATE(Comm_idup_with_info, Comm, MPI_Info)
DEFINE(Session_init, MPI_Info info, MPI_Errhandler handler, MPI_Session* session) {
    REAL(Session_init);
    if (inside) return real(info, handler, session);
    ENTER;
    require_one_mpi();
    if (out) TALLY("local", "Session_init"); else report("sessions", "", "");
    return real(info, handler, session);
}

WRAP(Psend_init, g, , 1, (message(" P", id, e, f, b * bytes(c, d), handle(*i)), number(b)),
     In, int, MPI_Count, Type, int, int, Comm, MPI_Info, Request)
WRAP(Precv_init, g, , 1, message(" R", id, e, f, b * bytes(c, d), handle(*i)),
     Out, int, MPI_Count, Type, int, int, Comm, MPI_Info, Request)
#define READY(name, request, count, ...) \
    ON_REQUESTS(name, , 1, (text(" y"), number(handle(request)), number(count)), __VA_ARGS__)
READY(Pready, b, 1, int, MPI_Request)
READY(Pready_range, c, b - a + 1, int, int, MPI_Request)
READY(Pready_list, c, a, int, Ints, MPI_Request)
// The replay waits for the whole message, so a single partition is never news.
ON_REQUESTS(Parrived, , 0, (void)0, MPI_Request, int, int*)
#endif

LOCAL(Comm_rank, Comm, int*) LOCAL(Comm_size, Comm, int*) LOCAL(Comm_free, Comm*)
OTHER(Comm_disconnect, Comm*)
OTHER(Comm_spawn, const char*, char**, int, MPI_Info, int, Comm, Comm*, int*)
OTHER(Comm_spawn_multiple, int, char**, char***, Ints, const MPI_Info*, int, Comm, Comm*, int*)
OTHER(Comm_accept, const char*, MPI_Info, int, Comm, Comm*)
OTHER(Comm_connect, const char*, MPI_Info, int, Comm, Comm*) OTHER(Comm_join, int, Comm*)

OTHER(Fetch_and_op, In, Out, Type, int, MPI_Aint, MPI_Op, MPI_Win)
OTHER(Compare_and_swap, In, In, Out, Type, int, MPI_Aint, MPI_Win)
OTHER(Win_create_dynamic, MPI_Info, Comm, MPI_Win*)
OTHER(Win_free, MPI_Win*) OTHER(Win_fence, int, MPI_Win)
OTHER(Win_lock, int, int, int, MPI_Win) OTHER(Win_unlock, int, MPI_Win)
OTHER(Win_lock_all, int, MPI_Win) OTHER(Win_unlock_all, MPI_Win)
OTHER(Win_flush, int, MPI_Win) OTHER(Win_flush_all, MPI_Win)
OTHER(Win_flush_local, int, MPI_Win) OTHER(Win_flush_local_all, MPI_Win)
OTHER(Win_post, MPI_Group, int, MPI_Win) OTHER(Win_start, MPI_Group, int, MPI_Win)
OTHER(Win_complete, MPI_Win) OTHER(Win_wait, MPI_Win)

OTHER(File_open, Comm, const char*, int, MPI_Info, MPI_File*) OTHER(File_close, MPI_File*)
OTHER(File_sync, MPI_File) OTHER(File_set_size, MPI_File, MPI_Offset)
OTHER(File_set_view, MPI_File, MPI_Offset, Type, Type, const char*, MPI_Info)
// The library makes these from other MPI calls, which are not the program's.
OTHER(File_delete, const char*, MPI_Info) OTHER(File_preallocate, MPI_File, MPI_Offset)
OTHER(File_set_info, MPI_File, MPI_Info) OTHER(File_set_atomicity, MPI_File, int)
OTHER(File_seek_shared, MPI_File, MPI_Offset, int)
#define ENDS(verb, Buffer)                                   \
    OTHER(File_##verb##_all_end, MPI_File, Buffer, Status)   \
    OTHER(File_##verb##_at_all_end, MPI_File, Buffer, Status) \
    OTHER(File_##verb##_ordered_end, MPI_File, Buffer, Status)
ENDS(read, Out) ENDS(write, In)

#if MPI_VERSION >= 4
#undef SUFFIX
#undef N
#undef Unit
#undef Counts
#undef Offsets
#define SUFFIX _c
#define N MPI_Count
#define Unit MPI_Aint
#define Counts const MPI_Count*
#define Offsets const MPI_Aint*
#include "transfers.h"
#endif
    // clang-format on
