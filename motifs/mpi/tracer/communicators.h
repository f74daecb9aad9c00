// Numbers communicators, and writes what is known about them.
#pragma once
#include "recorder.h"

// A communicator keeps its number in an attribute, with this bit if it holds the ranks of a node.
enum { kOfNode = 1 << 30 };
static int keyval, communicators = 1;

// Writes a communicator's members and returns its number.
static intptr_t define(MPI_Comm comm) {
    int inter, size;
    PMPI_Comm_test_inter(comm, &inter);
    if (inter) return kUnmodelled;
    MPI_Group group, world;
    PMPI_Comm_size(comm, &size);
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    int* ranks = allocate(2 * (size_t)size, sizeof *ranks);
    int *members = ranks + size, foreign = 0;
    for (int i = 0; i < size; ++i) ranks[i] = i;
    PMPI_Group_translate_ranks(group, size, ranks, world, members);
    for (int i = 0; i < size; ++i) foreign |= members[i] == MPI_UNDEFINED;
    intptr_t id = kUnmodelled;
    if (!foreign) {
        begin_line("communicator");
        number(id = communicators++);
        for (int i = 0; i < size; ++i) number(members[i]);
        end_line();
    }
    free(ranks);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    return id;
}

static intptr_t as_of_node(intptr_t id) {
    if (id == kUnmodelled) return id;
    begin_line("node"), number(id), end_line();
    return id | kOfNode;
}

// MPI calls this for every kind of duplication, in the same order on all members.
static int on_duplicate(MPI_Comm old, int key, void* extra, void* value, void* copy, int* keep) {
    (void)key, (void)extra;
    *keep = inside == kDuplicating;  // and not the library, for its own ends
    if (!*keep) return MPI_SUCCESS;
    intptr_t id = define(old);
    *(void**)copy = (void*)((intptr_t)value >= kOfNode ? as_of_node(id) : id);
    return MPI_SUCCESS;
}

static int identify(MPI_Comm comm) {
    if (comm == MPI_COMM_WORLD) return 0;
    if (comm == MPI_COMM_NULL) return kUnmodelled;
    void* id;
    int found;
    PMPI_Comm_get_attr(comm, keyval, &id, &found);
    if (!found) PMPI_Comm_set_attr(comm, keyval, id = (void*)define(comm));
    return (intptr_t)id == kUnmodelled ? kUnmodelled : (int)((intptr_t)id & ~kOfNode);
}

static MPI_Comm of_node(MPI_Comm comm) {
    if (comm != MPI_COMM_NULL) PMPI_Comm_set_attr(comm, keyval, (void*)as_of_node(define(comm)));
    return comm;
}

static MPI_Comm cartesian(MPI_Comm comm, int axes, const int* sides, const int* periodic) {
    int id = identify(comm);
    if (id == kUnmodelled) return comm;
    begin_line("cartesian"), number(id);
    for (int axis = 0; axis < axes; ++axis) number(sides[axis]), number(periodic[axis] != 0);
    end_line();
    return comm;
}

static int place(MPI_Comm comm) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}
