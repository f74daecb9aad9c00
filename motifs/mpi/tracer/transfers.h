// The calls that have counts. tracer.c includes this once for int, and again for MPI 4's large
// counts: N is the type of a count, Counts that of an array of them, and Offsets that of theirs.

// clang-format off
#define POST(name, action, Buffer)                                         \
    WRAP(name, f, , 1, message(action, id, d, e, bytes(b, c), handle(*g)), \
         Buffer, N, Type, int, int, Comm, Request)
#define SENT(request) message(" s", id, d, e, bytes(b, c), request)
#define SENDS(blocking, immediate)                                         \
    WRAP(blocking, f, , 1, SENT(kBlocking), In, N, Type, int, int, Comm)   \
    POST(immediate, " s", In) POST(blocking##_init, " S", In)
SENDS(Send, Isend) SENDS(Ssend, Issend) SENDS(Bsend, Ibsend) SENDS(Rsend, Irsend)
POST(Irecv, " r", Out) POST(Recv_init, " R", Out)
WRAP(Recv, f, KEEP(g), 1, arrival(" r", id, g), Out, N, Type, int, int, Comm, Status)
WRAP(Sendrecv, k, KEEP(l), 1, (arrival(" r", id, l), SENT(kBlocking)),
     In, N, Type, int, int, Out, N, Type, int, int, Comm, Status)
WRAP(Sendrecv_replace, h, KEEP(i), 1, (arrival(" r", id, i), SENT(kBlocking)),
     Out, N, Type, int, int, int, int, Comm, Status)
WRAP(Mrecv, MPI_COMM_WORLD, , 1, (text(" m"), number(kBlocking)),
     Out, N, Type, MPI_Message*, Status)
WRAP(Imrecv, MPI_COMM_WORLD, , 1, (text(" m"), number(handle(*e))),
     Out, N, Type, MPI_Message*, Request)
#if HAS_MPI_4
WRAP(Isendrecv, k, , 1, (message(" r", id, i, j, bytes(g, h), handle(*l)), SENT(handle(*l))),
     In, N, Type, int, int, Out, N, Type, int, int, Comm, Request)
WRAP(Isendrecv_replace, h, , 1,
     (message(" r", id, f, g, bytes(b, c), handle(*i)), SENT(handle(*i))),
     Out, N, Type, int, int, int, int, Comm, Request)
#define PERSISTENT(...) WRAP(__VA_ARGS__, MPI_Info, Request)
#else
#define PERSISTENT(...)
#endif

// The names of the three parameters from the communicator on, by their count.
#define ENDING(...) PICK(__VA_ARGS__, , , , , (i, j, k), (h, i, j), (g, h, i), (f, g, h), \
                         (e, f, g), , , , (a, b, c), )
#define FIRST(x, y, z) x
#define SECOND(x, y, z) y
#define THIRD(x, y, z) z
#define OF(choice, ending) choice ending
#define COMM(...) OF(FIRST, ENDING(__VA_ARGS__))
#define REQUEST(place, ...) handle(*OF(place, ENDING(__VA_ARGS__)))

// `size` is this rank's own part, from the arguments that count even with MPI_IN_PLACE.
#define PART(action, root, size, request) \
    (text(action), number(id), number(root), number(size), number(request))
#define COLLECTIVE(blocking, immediate, root, size, ...)                                      \
    WRAP(blocking, COMM(__VA_ARGS__), , 1, PART(" c", root, size, kBlocking), __VA_ARGS__)    \
    WRAP(immediate, COMM(__VA_ARGS__), , 1,                                                   \
         PART(" c", root, size, REQUEST(SECOND, __VA_ARGS__)), __VA_ARGS__, Request)          \
    PERSISTENT(blocking##_init, COMM(__VA_ARGS__), , 1,                                       \
               PART(" C", root, size, REQUEST(THIRD, __VA_ARGS__)), __VA_ARGS__)
#define REDUCTION(blocking, immediate) \
    COLLECTIVE(blocking, immediate, 0, bytes(c, d), In, Out, N, Type, MPI_Op, Comm)
#define BOTH_SIDES In, N, Type, Out, N, Type
#define GATHERED In, N, Type, Out, Counts, Offsets, Type
#define EXCHANGED In, Counts, Offsets, Type, Out, Counts, Offsets, Type
COLLECTIVE(Bcast, Ibcast, d, bytes(b, c), Out, N, Type, int, Comm)
COLLECTIVE(Reduce, Ireduce, f, bytes(c, d), In, Out, N, Type, MPI_Op, int, Comm)
REDUCTION(Allreduce, Iallreduce) REDUCTION(Scan, Iscan) REDUCTION(Exscan, Iexscan)
REDUCTION(Reduce_scatter_block, Ireduce_scatter_block)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, 0, mean(VARYING(c, d), f),
           In, Out, Counts, Type, MPI_Op, Comm)
COLLECTIVE(Gather, Igather, g, place(h) == g ? bytes(e, f) : bytes(b, c), BOTH_SIDES, int, Comm)
COLLECTIVE(Scatter, Iscatter, g, place(h) == g ? bytes(b, c) : bytes(e, f), BOTH_SIDES, int, Comm)
COLLECTIVE(Gatherv, Igatherv, h, place(i) == h ? bytes(e[h], g) : bytes(b, c), GATHERED, int, Comm)
COLLECTIVE(Scatterv, Iscatterv, h, place(i) == h ? bytes(b[h], d) : bytes(f, g),
           In, Counts, Offsets, Type, Out, N, Type, int, Comm)
COLLECTIVE(Allgather, Iallgather, 0, bytes(e, f), BOTH_SIDES, Comm)
COLLECTIVE(Alltoall, Ialltoall, 0, bytes(e, f), BOTH_SIDES, Comm)
COLLECTIVE(Allgatherv, Iallgatherv, 0, mean(VARYING(e, g), h), GATHERED, Comm)
COLLECTIVE(Alltoallv, Ialltoallv, 0, mean(VARYING(f, h), i), EXCHANGED, Comm)
COLLECTIVE(Alltoallw, Ialltoallw, 0, mean(TYPED(f, h), i),
           In, Counts, Offsets, const Type*, Out, Counts, Offsets, const Type*, Comm)

#define NEIGHBOURS(name, sent, taken, ...)                                                       \
    WRAP(Neighbor_##name, COMM(__VA_ARGS__), , 1,                                                \
         exchange(" s", " r", id, COMM(__VA_ARGS__), sent, taken, kBlocking), __VA_ARGS__)       \
    WRAP(Ineighbor_##name, COMM(__VA_ARGS__), , 1,                                               \
         exchange(" s", " r", id, COMM(__VA_ARGS__), sent, taken, REQUEST(SECOND, __VA_ARGS__)), \
         __VA_ARGS__, Request)                                                                   \
    PERSISTENT(Neighbor_##name##_init, COMM(__VA_ARGS__), , 1,                                   \
         exchange(" S", " R", id, COMM(__VA_ARGS__), sent, taken, REQUEST(THIRD, __VA_ARGS__)),  \
         __VA_ARGS__)
NEIGHBOURS(allgather, EQUAL(b, c), EQUAL(e, f), BOTH_SIDES, Comm)
NEIGHBOURS(alltoall, EQUAL(b, c), EQUAL(e, f), BOTH_SIDES, Comm)
NEIGHBOURS(allgatherv, EQUAL(b, c), VARYING(e, g), GATHERED, Comm)
NEIGHBOURS(alltoallv, VARYING(b, d), VARYING(f, h), EXCHANGED, Comm)
NEIGHBOURS(alltoallw, TYPED(b, d), TYPED(f, h), In, Counts, const MPI_Aint*, const Type*,
           Out, Counts, const MPI_Aint*, const Type*, Comm)

#define TARGET int, MPI_Aint, N, Type
#define ONE_SIDED(name, immediate, ...) \
    OTHER(name, __VA_ARGS__, MPI_Win) OTHER(immediate, __VA_ARGS__, MPI_Win, Request)
ONE_SIDED(Put, Rput, In, N, Type, TARGET) ONE_SIDED(Get, Rget, Out, N, Type, TARGET)
ONE_SIDED(Accumulate, Raccumulate, In, N, Type, TARGET, MPI_Op)
ONE_SIDED(Get_accumulate, Rget_accumulate, BOTH_SIDES, TARGET, MPI_Op)
OTHER(Win_create, Out, MPI_Aint, Unit, MPI_Info, Comm, MPI_Win*)
OTHER(Win_allocate, MPI_Aint, Unit, MPI_Info, Comm, Out, MPI_Win*)
OTHER(Win_allocate_shared, MPI_Aint, Unit, MPI_Info, Comm, Out, MPI_Win*)

#define TRANSFER(name, ...)                                  \
    OTHER(File_##name, MPI_File, __VA_ARGS__, N, Type, Status) \
    OTHER(File_i##name, MPI_File, __VA_ARGS__, N, Type, Request)
#define TRANSFERS(verb, Buffer)                                                          \
    TRANSFER(verb, Buffer) TRANSFER(verb##_all, Buffer) TRANSFER(verb##_shared, Buffer)  \
    TRANSFER(verb##_at, MPI_Offset, Buffer) TRANSFER(verb##_at_all, MPI_Offset, Buffer)  \
    OTHER(File_##verb##_ordered, MPI_File, Buffer, N, Type, Status)                    \
    OTHER(File_##verb##_all_begin, MPI_File, Buffer, N, Type)                          \
    OTHER(File_##verb##_ordered_begin, MPI_File, Buffer, N, Type)                      \
    OTHER(File_##verb##_at_all_begin, MPI_File, MPI_Offset, Buffer, N, Type)
TRANSFERS(read, Out) TRANSFERS(write, In)
    // clang-format on
